{{- /* No such resources exist: the daemon asks the cluster about them when a caller sends a Kubernetes token. */}}

{{- define "forewarm.rules.viewer" }}
- apiGroups: [forewarm.io]
  resources: [pools]
  verbs: [get, list]
{{- end }}

{{- define "forewarm.rules.requester" }}
{{- include "forewarm.rules.viewer" . }}
- apiGroups: [forewarm.io]
  resources: [pools/holds]
  verbs: [create, update, delete]
{{- end }}

{{- define "forewarm.rules.admin" }}
{{- include "forewarm.rules.requester" . }}
- apiGroups: [forewarm.io]
  resources: [pools]
  verbs: [patch, delete]
{{- end }}

{{- range $role := list "viewer" "requester" "admin" }}
{{- include "forewarm.role" (dict
  "root" $
  "name" (printf "%s-%s" (include "forewarm.fullname" $) $role)
  "namespace" $.Release.Namespace
  "rules" (include (print "forewarm.rules." $role) $)
  "subjects" (get $.Values.access (print $role "s"))
) }}
{{- end }}
