{{/* The start of every name. It leaves room for a deployment's name within 63 characters. */}}
{{- define "chainwatch.name" -}}
{{- $name := contains "chainwatch" .Release.Name | ternary .Release.Name (printf "%s-chainwatch" .Release.Name) -}}
{{- if gt (len $name) 42 }}{{ printf "%s-%s" (trunc 35 $name) (sha256sum $name | trunc 6) }}{{ else }}{{ $name }}{{ end -}}
{{- end }}

{{- define "chainwatch.labels" -}}
app.kubernetes.io/name: chainwatch
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root and a deployment's name. */}}
{{- define "chainwatch.selector" -}}
app.kubernetes.io/name: chainwatch
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . | quote }}
{{- end }}

{{/* The deployments as JSON, each with the defaults and what every pod gets. */}}
{{- define "chainwatch.deployments" -}}
{{- $all := dict }}
{{- range $name, $own := .Values.deployments }}
  {{- $d := mergeOverwrite (pick $.Values "env" "secretEnv" | deepCopy) (deepCopy $.Values.defaults) (deepCopy $own) }}
  {{- $_ := set $d "secretFiles" (concat ($.Values.secretFiles | default list) ($d.secretFiles | default list) | uniq) }}
  {{- $_ := set $d "public" (or (has "collector" $d.roles) (has "console" $d.roles)) }}
  {{- $_ := set $all $name $d }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* Takes the root and a role, and names the deployment that has the role and the fewest others. */}}
{{- define "chainwatch.runner" -}}
{{- $role := last . }}{{ $best := "" }}{{ $fewest := 99 }}
{{- range $name, $d := (first .).Values.deployments }}
  {{- if and (has $role $d.roles) (lt (len $d.roles) $fewest) }}{{ $best = $name }}{{ $fewest = len $d.roles }}{{ end }}
{{- end }}
{{- $best }}
{{- end }}

{{/* The config file. */}}
{{- define "chainwatch.config" -}}
{{- $config := dict "server" (dict "listen" ":8470") }}
{{- if .Values.rules }}{{ $_ := set $config "rules" (dict "file" "/etc/chainwatch/config/rules.yaml") }}{{ end }}
{{- with .Values.ingress.host }}{{ $_ := set $config "notify" (dict "console_url" (printf "https://%s" .)) }}{{ end }}
{{- $config = mergeOverwrite $config (deepCopy .Values.config) }}
{{- /* Helm reads YAML 1.1, in which the key `off` is the boolean false. */}}
{{- with $config.detectors }}{{ if hasKey . "false" }}{{ $_ := set . "off" (get . "false") }}{{ $_ := unset . "false" }}{{ end }}{{ end }}
{{- toYaml $config }}
{{- end }}

{{/* Takes the config. After the sleep and the drain, a role gets 25 seconds to save and commit its work. */}}
{{- define "chainwatch.graceSeconds" -}}
{{- $drain := dig "server" "drain" "15s" . | toString }}
{{- if not (regexMatch `^([0-9.]+(ms|s|m|h))+$` $drain) }}{{ fail "config.server.drain must be a time such as 30s" }}{{ end }}
{{- $start := toDate "2006" "2000" }}
{{- add 5 (sub (mustDateModify $drain $start | unixEpoch) (unixEpoch $start)) 25 }}
{{- end }}

{{/* Takes a memory limit, and leaves 15% of it to what Go's collector does not count. */}}
{{- define "chainwatch.goMemoryLimit" -}}
{{- div (mul (regexFind `\d+` .) (hasSuffix "Gi" . | ternary 1024 1) 85) 100 }}MiB
{{- end }}

{{/* Takes the config and a path. The kubelet has no client certificate, so where one is demanded it can only try the port. */}}
{{- define "chainwatch.probe" -}}
{{- $tls := dig "server" "tls" dict (first .) }}
{{- if $tls.ca_file -}}
tcpSocket: {port: http}
{{- else -}}
httpGet: {path: {{ last . }}, port: http, scheme: {{ if $tls.cert_file }}HTTPS{{ else }}HTTP{{ end }}}
{{- end }}
{{- end }}
