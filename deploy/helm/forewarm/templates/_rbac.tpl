{{/*
A role, and its binding if it has subjects. Takes root, name, rules, subjects and namespace, where "*" is the whole cluster.
*/}}
{{- define "forewarm.role" }}
{{- $kind := ternary "ClusterRole" "Role" (eq .namespace "*") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
{{ include "forewarm.roleMetadata" . }}
rules:
  {{- .rules | trim | nindent 2 }}
{{- if .subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include "forewarm.roleMetadata" . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects:
  {{- toYaml .subjects | nindent 2 }}
{{- end }}
{{- end }}

{{- define "forewarm.roleMetadata" -}}
metadata:
  name: {{ .name }}
  {{- if ne .namespace "*" }}
  namespace: {{ .namespace | quote }}
  {{- end }}
  labels:
    {{- include "forewarm.labels" .root | nindent 4 }}
{{- end }}
