{{- $ingress := .Values.ingress }}
{{- if $ingress.host }}
{{- $prefix := include "chainwatch.name" . }}
{{- $collector := include "chainwatch.runner" (list . "collector") }}
{{- $console := include "chainwatch.runner" (list . "console") }}

{{- /* Each path is a list of itself, its type and its deployment. The health checks and /metrics are not published. */}}
{{- $http := list }}
{{- range list "events" "traces" "logs" "metrics" "enrol" "checkin" "policy" }}
  {{- $http = append $http (list (print "/v1/" .) "Exact" $collector) }}
{{- end }}
{{- $http = concat $http (list (list "/v1" "Prefix" $console) (list "/console" "Prefix" $console) (list "/" "Exact" $console)) }}
{{- $all := list (dict "name" $prefix "paths" $http "annotations" $ingress.annotations) }}

{{- if $ingress.grpc.enabled }}
  {{- $grpc := list }}
  {{- range list "trace.v1.Trace" "logs.v1.Logs" "metrics.v1.Metrics" }}
    {{- $grpc = append $grpc (list (printf "/opentelemetry.proto.collector.%sService/Export" .) "ImplementationSpecific" $collector) }}
  {{- end }}
  {{- $all = append $all (dict "name" (print $prefix "-grpc") "paths" $grpc "annotations" $ingress.grpc.annotations) }}
{{- end }}

{{- range $all }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ .name }}
  labels: {{- include "chainwatch.labels" $ | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $ingress.host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $ingress.host }}
      http:
        paths:
          {{- range .paths }}
          - {path: {{ index . 0 }}, pathType: {{ index . 1 }}, backend: {service: {name: {{ $prefix }}-{{ index . 2 }}, port: {name: http}}}}
          {{- end }}
{{- end }}
{{- end }}
