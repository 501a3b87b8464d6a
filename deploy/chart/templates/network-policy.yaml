{{- range $component := list "backend" "controller" }}
{{- if and $.Values.networkPolicy.enabled (get $.Values $component).enabled }}
{{- $peers := dict "http" $.Values.networkPolicy.metricsFrom }}
{{- if eq $component "backend" }}
{{- $controller := dict "podSelector" (dict "matchLabels" (include "plimsoll.selector" (list $ "controller") | fromYaml)) }}
{{- $_ := set $peers "grpc" (concat (list $controller) (default (list) $.Values.networkPolicy.apiFrom)) }}
{{- end }}
{{- $rules := list }}
{{- range $port, $from := $peers }}
{{- /* A rule without peers would admit everyone. */}}
{{- if $from }}
{{- $rules = append $rules (dict "from" $from "ports" (list (dict "port" $port))) }}
{{- end }}
{{- end }}
{{- /* The chart cannot know where the API server or the cloud is, so until it is told, one empty rule allows all. */}}
{{- $egress := list (dict) }}
{{- with get $.Values.networkPolicy (print $component "Egress") }}
{{- $dns := dict "ports" (list (dict "port" 53 "protocol" "UDP") (dict "port" 53 "protocol" "TCP")) }}
{{- $egress = append . $dns }}
{{- if and (eq $component "controller") $.Values.controller.backendAddress }}
{{- $egress = append $egress (dict "ports" (list (dict "port" (splitList ":" $.Values.controller.backendAddress | last | atoi)))) }}
{{- end }}
{{- if and (eq $component "controller") $.Values.backend.enabled }}
{{- $backend := dict "podSelector" (dict "matchLabels" (include "plimsoll.selector" (list $ "backend") | fromYaml)) }}
{{- $egress = append $egress (dict "to" (list $backend) "ports" (list (dict "port" 9090))) }}
{{- end }}
{{- end }}
{{- if and (eq $component "backend") $.Values.backend.clusterReaders }}
{{- /* The API server's calls come from addresses that the chart cannot know. The port admits only tokens that it vouches for. */}}
{{- $rule := dict "ports" (list (dict "port" "readers")) }}
{{- with $.Values.networkPolicy.readersFrom }}
{{- $_ := set $rule "from" . }}
{{- end }}
{{- $rules = append $rules $rule }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "plimsoll.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "plimsoll.selector" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    {{- toYaml $rules | nindent 4 }}
  egress:
    {{- toYaml $egress | nindent 4 }}
{{- end }}
{{- end }}
