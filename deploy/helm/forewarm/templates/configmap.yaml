{{- if and .Values.existingConfigMap.name .Values.config }}
{{- fail "set either config or existingConfigMap.name, not both" }}
{{- else if not .Values.existingConfigMap.name }}
{{- include "forewarm.checkRights" . }}
{{- include "forewarm.checkCalendars" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "forewarm.metadata" . | nindent 2 }}
data:
  {{- dict "forewarm.yaml" (include "forewarm.config" .) | toYaml | nindent 2 }}
{{- end }}
