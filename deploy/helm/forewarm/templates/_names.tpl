{{/* Short enough for a label value with "-workloads" or "-requester" after it. */}}
{{- define "forewarm.fullname" -}}
{{- $name := ternary .Release.Name (printf "%s-forewarm" .Release.Name) (contains "forewarm" .Release.Name) -}}
{{- .Values.fullnameOverride | default $name | trunc 53 | trimSuffix "-" -}}
{{- end }}

{{- define "forewarm.selectorLabels" -}}
app.kubernetes.io/name: forewarm
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "forewarm.labels" -}}
{{ include "forewarm.selectorLabels" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" | trunc 63 }}
{{- end }}

{{/* The metadata of an object that is named after the release, in its namespace. */}}
{{- define "forewarm.metadata" -}}
name: {{ include "forewarm.fullname" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "forewarm.labels" . | nindent 2 }}
{{- end }}

{{- define "forewarm.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (include "forewarm.fullname" .) -}}
{{- end }}

{{- define "forewarm.image" -}}
{{- with .Values.image -}}
{{- $tag := .tag | default $.Chart.AppVersion -}}
{{- /* A values file's numbers arrive as floats, which print with an exponent. */ -}}
{{- .repository }}:{{ ternary $tag (int64 $tag) (kindIs "string" $tag) }}{{ with .digest }}@{{ . }}{{ end -}}
{{- end -}}
{{- end }}

{{- define "forewarm.scheme" -}}
{{- if .Values.tls.secretName }}https{{ else }}http{{ end -}}
{{- end }}
