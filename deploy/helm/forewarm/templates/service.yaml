apiVersion: v1
kind: Service
metadata:
  {{- include "forewarm.metadata" . | nindent 2 }}
  {{- with .Values.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "forewarm.selectorLabels" . | nindent 4 }}
  ports:
    - name: {{ include "forewarm.scheme" . }}
      port: {{ .Values.service.port }}
      targetPort: http
