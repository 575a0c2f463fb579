apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "chainwatch.name" . }}
  labels: {{- include "chainwatch.labels" . | nindent 4 }}
data:
  chainwatch.yaml: |
    {{- include "chainwatch.config" . | nindent 4 }}
  {{- with .Values.rules }}
  rules.yaml: {{ toJson . }}
  {{- end }}
