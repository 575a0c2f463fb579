{{- include "chainwatch.check" . }}
{{- $prefix := include "chainwatch.name" . }}
{{- $file := include "chainwatch.config" . }}
{{- $config := fromYaml $file }}
{{- $image := .Values.image }}
{{- range $name, $d := include "chainwatch.deployments" . | fromJson }}
{{- $selector := include "chainwatch.selector" (list $ $name) }}
{{- $env := merge dict $d.env (dict "CHAINWATCH_CONFIG" "/etc/chainwatch/config/chainwatch.yaml" "GOMEMLIMIT" (include "chainwatch.goMemoryLimit" $d.resources.limits.memory)) }}
{{- $secretEnv := merge dict $d.secretEnv }}
{{- if or (has "console" $d.roles) (has "store" $d.roles) (has "fleet" $d.roles) }}{{ $_ := set $secretEnv "CHAINWATCH_CLICKHOUSE_DSN" $.Values.clickhouseDSN }}{{ end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $prefix }}-{{ $name }}
  labels: {{- include "chainwatch.labels" $ | nindent 4 }}
spec:
  replicas: {{ int $d.replicas }}
  strategy:
    rollingUpdate: {{ toJson $d.rollingUpdate }}
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (fromYaml $selector) $d.podLabels | toYaml | nindent 8 }}
      # The checksum leaves out the rules, which workers read again by themselves.
      annotations: {{- merge (dict "checksum/config" (sha256sum $file)) $d.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ include "chainwatch.graceSeconds" $config }}
      securityContext: {{- toYaml $d.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick $d "serviceAccountName" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      {{- with $image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $selector | nindent 14 }}
      containers:
        - name: chainwatch
          image: "{{ $image.repository }}{{ with $image.tag }}:{{ . }}{{ end }}{{ with $image.digest }}@{{ . }}{{ end }}"
          imagePullPolicy: {{ $image.pullPolicy }}
          args: {{ prepend $d.roles "serve" | toJson }}
          env:
            {{- range $variable, $value := $env }}
            {{- if not (hasKey $secretEnv $variable) }}
            - {name: {{ quote $variable }}, value: {{ toJson $value }}}
            {{- end }}
            {{- end }}
            {{- range $variable, $secret := $secretEnv }}
            - {name: {{ quote $variable }}, valueFrom: {secretKeyRef: {{ toJson $secret }}}}
            {{- end }}
          ports:
            - {name: http, containerPort: 8470}
          # The port answers once the logs are made and the tables are read.
          startupProbe:
            {{- include "chainwatch.probe" (list $config "/livez") | nindent 12 }}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            {{- include "chainwatch.probe" (list $config "/livez") | nindent 12 }}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz, which also fails when ClickHouse is away or some other role is stalled.
          readinessProbe:
            {{- include "chainwatch.probe" (list $config "/healthz") | nindent 12 }}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          {{- if $d.public }}
          # The port stays open until load balancers have heard that the pod is going.
          lifecycle:
            preStop:
              sleep: {seconds: 5}
          {{- end }}
          resources: {{- toYaml $d.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/chainwatch/config, readOnly: true}
            {{- if has "collector" $d.roles }}
            - {name: data, mountPath: /data}
            {{- end }}
            {{- range $i, $secret := $d.secretFiles }}
            - {name: secret-{{ $i }}, mountPath: {{ print "/etc/chainwatch/secrets/" $secret | quote }}, readOnly: true}
            {{- end }}
            {{- range $d.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $prefix }}}}
        {{- if has "collector" $d.roles }}
        # A collector on a new broker writes the first admin token here. It stays off the node's disk.
        - {name: data, emptyDir: {medium: Memory, sizeLimit: 1Mi}}
        {{- end }}
        {{- range $i, $secret := $d.secretFiles }}
        - {name: secret-{{ $i }}, secret: {secretName: {{ quote $secret }}}}
        {{- end }}
        {{- range $d.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
