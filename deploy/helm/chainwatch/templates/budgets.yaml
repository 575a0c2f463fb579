{{- range $name, $d := include "chainwatch.deployments" . | fromJson }}
{{- if gt (int $d.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "chainwatch.name" $ }}-{{ $name }}
  labels: {{- include "chainwatch.labels" $ | nindent 4 }}
spec:
  maxUnavailable: 1
  # No pod is ready while the broker is away, which must not hold up the nodes that the broker waits for.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "chainwatch.selector" (list $ $name) | nindent 6 }}
{{- end }}
{{- end }}
