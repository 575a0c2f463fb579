{{- range $name, $d := include "chainwatch.deployments" . | fromJson }}
{{- if $d.public }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "chainwatch.name" $ }}-{{ $name }}
  labels: {{- include "chainwatch.labels" $ | nindent 4 }}
  {{- with $d.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ $d.service.type }}
  selector: {{- include "chainwatch.selector" (list $ $name) | nindent 4 }}
  ports:
    - {name: http, port: 8470, targetPort: http}
{{- end }}
{{- end }}
