{{/* What the schema cannot check, or could only report by quoting a secret. All faults are listed at once. */}}
{{- define "chainwatch.check" -}}
{{- $v := .Values }}{{ $faults := list }}
{{- if not $v.image.repository }}{{ $faults = append $faults "set image.repository to an image built from the Dockerfile" }}{{ end }}
{{- if not (or $v.image.tag $v.image.digest) }}{{ $faults = append $faults "set image.tag or image.digest" }}{{ end }}
{{- if not (dig "bus" "url" "" $v.config) }}{{ $faults = append $faults "set config.bus.url to your broker, as nats://HOST:PORT or kafka://HOST:PORT" }}{{ end }}
{{- if not $v.clickhouseDSN.name }}{{ $faults = append $faults "set clickhouseDSN.name to the Secret that holds ClickHouse's DSN" }}{{ end }}
{{- range $key, $instead := dict "server.listen" "pods listen on port 8470" "clickhouse.dsn" "it comes from the Secret in clickhouseDSN" }}
  {{- $path := splitList "." $key }}
  {{- if dig (first $path) (last $path) "" $v.config }}{{ $faults = append $faults (printf "remove config.%s: %s" $key $instead) }}{{ end }}
{{- end }}
{{- if and $v.rules (dig "rules" "file" "" $v.config) }}{{ $faults = append $faults "set rules or config.rules.file, not both" }}{{ end }}
{{- range list "collector" "worker" "fleet" "judge" "store" "incidents" "notifier" "console" }}
  {{- if not (include "chainwatch.runner" (list $ .)) }}{{ $faults = append $faults (printf "no deployment has the role %s" .) }}{{ end }}
{{- end }}

{{- $secrets := include "chainwatch.findSecrets" (list "config" $v.config) }}
{{- $variables := regexFindAll `\$\{env:\w+\}` (toJson $v.config) -1 | uniq }}
{{- range $name, $d := include "chainwatch.deployments" . | fromJson }}
  {{- $secrets = print $secrets (include "chainwatch.findSecrets" (list "env" $d.env)) }}
  {{- range $variables }}
    {{- $variable := trimPrefix "${env:" . | trimSuffix "}" }}
    {{- if not (or (hasKey $d.secretEnv $variable) (hasKey $d.env $variable)) }}
      {{- $faults = append $faults (printf "the config names %s, which every pod needs: add it to secretEnv or env" $variable) }}
    {{- end }}
  {{- end }}
  {{- if not (dig "resources" "limits" "memory" "" $d | toString | regexMatch `^[1-9]\d*(Mi|Gi)$`) }}
    {{- $faults = append $faults (printf "set deployments.%s.resources.limits.memory to a whole number of Mi or Gi" $name) }}
  {{- end }}
{{- end }}
{{- range splitList "\n" $secrets | compact }}
  {{- $faults = append $faults (printf "%s holds a secret: keep it in a Secret, name that in secretEnv, and write ${env:NAME} in the config" .) }}
{{- end }}
{{- with uniq $faults }}{{ fail (printf "\n\n- %s" (join "\n- " .)) }}{{ end }}
{{- end }}

{{/* Takes a path and a value, and prints a line for each path below it that spells out a secret. */}}
{{- define "chainwatch.findSecrets" -}}
{{- $path := first . }}{{ $value := last . }}
{{- if kindIs "map" $value }}
  {{- range $key, $item := $value }}
    {{- $slack := and (eq $key "url") (eq (get $value "sink" | toString | lower) "slack") }}
    {{- include "chainwatch.findSecrets" (list (printf "%s.%s%s" $path $key (ternary " (Slack's)" "" $slack)) $item) }}
  {{- end }}
{{- else if kindIs "slice" $value }}
  {{- range $i, $item := $value }}{{ include "chainwatch.findSecrets" (list (printf "%s[%d]" $path $i) $item) }}{{ end }}
{{- else if $value }}
  {{- $text := toString $value }}
  {{- $byName := regexMatch `(?i)[._-](password|secret|key|apikey|token|dsn|authorization)$|\(Slack's\)$` $path }}
  {{- $inURL := regexMatch `://[^/@]*:[^/@]*[^/@}]@|^nats[+a-z]*://[^/@]*[^/@}]@` $text }}
  {{- if or $inURL (and $byName (not (contains "${env:" $text))) }}{{ println $path }}{{ end }}
{{- end }}
{{- end }}
