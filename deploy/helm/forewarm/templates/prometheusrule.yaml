{{- if .Values.prometheusRule.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "forewarm.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge dict .Values.prometheusRule.labels (include "forewarm.labels" . | fromYaml) | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | required "the chart lacks files/alerts.yaml" | nindent 2 }}
{{- end }}
