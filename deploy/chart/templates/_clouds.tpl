{{/* The providers that run beside the backend. Each serves on a Unix socket, which no port-forward can reach. */}}

{{/* Those that are turned on, by name, as YAML. */}}
{{- define "plimsoll.clouds" -}}
{{- $clouds := dict -}}
{{- with .Values.backend.aws -}}
{{- $args := list -}}
{{- with .cluster }}{{ $args = append $args (print "--cluster=" .) }}{{ end -}}
{{- range .tags }}{{ $args = append $args (print "--tag=" .) }}{{ end -}}
{{- if and (or .pools .onlyPools) (not .cluster) }}{{ fail "backend.aws.pools needs backend.aws.cluster" }}{{ end -}}
{{- if and .queue (not $args) }}{{ fail "backend.aws.queue needs backend.aws.cluster or backend.aws.tags" }}{{ end -}}
{{- range .pools }}{{ $args = append $args (print "--pool=" (toJson .)) }}{{ end -}}
{{- if .onlyPools }}{{ $args = append $args "--only-pools" }}{{ end -}}
{{- with .queue }}{{ $args = append $args (print "--queue=" .) }}{{ end -}}
{{- $env := default (list) .env -}}
{{- with .region }}{{ $env = prepend $env (dict "name" "AWS_REGION" "value" .) }}{{ end -}}
{{- if $args }}{{ $_ := set $clouds "aws" (dict "args" $args "env" $env "port" 9191 "volumeMounts" .volumeMounts "resources" .resources) }}{{ end -}}
{{- end -}}
{{- with .Values.backend.hetzner -}}
{{- $args := list -}}
{{- range .nodes }}{{ $args = append $args (print "--nodes=" .) }}{{ end -}}
{{- $envFrom := list -}}
{{- with .secret }}{{ $envFrom = list (dict "secretRef" (dict "name" .)) }}{{ end -}}
{{- if $args }}{{ $_ := set $clouds "hetzner" (dict "args" $args "env" .env "envFrom" $envFrom "port" 9192 "volumeMounts" .volumeMounts "resources" .resources) }}{{ end -}}
{{- end -}}
{{- toYaml $clouds -}}
{{- end }}

{{/* The config file with those providers added, as YAML. A lone provider has no name, so its groups keep theirs. */}}
{{- define "plimsoll.config" -}}
{{- $config := deepCopy (default (dict) .Values.backend.config) -}}
{{- $clouds := include "plimsoll.clouds" . | fromYaml -}}
{{- $providers := default (list) $config.providers -}}
{{- $several := gt (add (len $providers) (len $clouds)) 1 -}}
{{- range $name, $_ := $clouds -}}
{{- $provider := dict "type" "grpc" "address" (printf "unix:/run/plimsoll/%s.sock" $name) "insecure" true -}}
{{- /* It shows its own writes at once, so this need only outlast a request that was under way at a restart. */ -}}
{{- if eq $name "hetzner" }}{{ $_ := set $provider "readLag" "30s" }}{{ end -}}
{{- if $several }}{{ $_ := set $provider "name" $name }}{{ end -}}
{{- $providers = append $providers $provider -}}
{{- $_ := set $config "providers" $providers -}}
{{- end -}}
{{- range $providers -}}
{{- if and $clouds $several (not .name) }}{{ fail "with backend.aws or backend.hetzner, each entry of backend.config.providers needs a name" }}{{ end -}}
{{- end -}}
{{- toYaml $config -}}
{{- end }}

{{/* Their containers, which have the backend's image and restrictions. */}}
{{- define "plimsoll.cloudContainers" -}}
{{- $shared := omit (include "plimsoll.container" (list . "backend") | fromYaml) "name" "env" "resources" "livenessProbe" "readinessProbe" -}}
{{- $containers := list -}}
{{- range $name, $cloud := include "plimsoll.clouds" . | fromYaml -}}
{{- $serve := list "serve" "--insecure" (printf "--listen=unix:/run/plimsoll/%s.sock" $name) (printf "--http-listen=:%d" (int $cloud.port)) "--log-format=json" -}}
{{- $container := dict "name" $name "command" (list (print "/usr/local/bin/plimsoll-" $name)) "args" (concat $serve $cloud.args) -}}
{{- $_ := set $container "ports" (list (dict "name" $name "containerPort" (int $cloud.port))) -}}
{{- $_ := set $container "livenessProbe" (dict "httpGet" (dict "path" "/healthz" "port" $name) "timeoutSeconds" 5 "failureThreshold" 6) -}}
{{- $_ := set $container "volumeMounts" (prepend (default (list) $cloud.volumeMounts) (dict "name" "sockets" "mountPath" "/run/plimsoll")) -}}
{{- range $key, $value := pick $cloud "env" "envFrom" "resources" -}}
{{- if $value }}{{ $_ := set $container $key $value }}{{ end -}}
{{- end -}}
{{- $containers = append $containers (merge $container $shared) -}}
{{- end -}}
{{- toYaml $containers -}}
{{- end }}
