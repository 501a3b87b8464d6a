{{- if .Values.controller.enabled }}
{{- $controller := list . "controller" }}
{{- $name := printf "%s-controller" (include "plimsoll.name" .) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plimsoll.metadata" $controller | nindent 2 }}
{{- /* The file holds a ClusterRole and a Role, generated from the markers in the controller's code. */}}
{{- range .Files.Get "generated/role.yaml" | splitList "---\n" | compact }}
{{- $role := fromYaml . }}
{{- $metadata := include "plimsoll.metadata" $controller | fromYaml }}
{{- $rules := $role.rules }}
{{- if eq $role.kind "ClusterRole" }}
{{- $metadata = omit $metadata "namespace" }}
{{- $rules = concat $rules (default (list) $.Values.controller.extraRules) }}
{{- if $.Values.controller.allowOverrides }}
{{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "delete")) }}
{{- end }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role.kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $role.kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $role.kind }}
  name: {{ $name }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
