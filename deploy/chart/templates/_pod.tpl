{{/* What the pods of the two halves share. Each template takes (list $ component). */}}

{{- define "plimsoll.podMetadata" -}}
{{- $values := get (first .).Values (last .) -}}
labels:
  {{- merge (include "plimsoll.labels" . | fromYaml) (default (dict) $values.podLabels) | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{- define "plimsoll.podSpec" -}}
{{- $root := first . -}}
serviceAccountName: {{ include "plimsoll.name" $root }}-{{ last . }}
priorityClassName: {{ $root.Values.priorityClassName | default (include "plimsoll.name" $root) | quote }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault
{{- with $root.Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- $values := get $root.Values (last .) }}
{{- /* Kubernetes would leave the pod on a dead node for five minutes. The first toleration that matches counts, so these precede a blanket one. */}}
{{- $tolerations := list }}
{{- range $key := list "node.kubernetes.io/not-ready" "node.kubernetes.io/unreachable" }}
{{- $stated := false }}
{{- range $values.tolerations }}
{{- $stated = or $stated (and (eq (default "" .key) $key) (eq (default "NoExecute" .effect) "NoExecute")) }}
{{- end }}
{{- if not $stated }}
{{- $tolerations = append $tolerations (dict "key" $key "operator" "Exists" "effect" "NoExecute" "tolerationSeconds" 30) }}
{{- end }}
{{- end }}
{{- $tolerations = concat $tolerations (default (list) $values.tolerations) }}
{{- range $key, $value := set (pick $values "nodeSelector" "affinity") "tolerations" $tolerations }}
{{- with $value }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "plimsoll.container" -}}
{{- $image := (first .).Values.image -}}
{{- $scheme := ternary "HTTPS" "HTTP" (eq (last .) "backend") -}}
name: {{ last . }}
{{- if $image.digest }}
image: {{ printf "%s@%s" $image.repository $image.digest | quote }}
{{- else }}
image: {{ printf "%s:%s" $image.repository ($image.tag | default (first .).Chart.AppVersion) | quote }}
{{- end }}
imagePullPolicy: {{ $image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
livenessProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  timeoutSeconds: 5
  failureThreshold: 6
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 5
  timeoutSeconds: 5
{{- range $key, $value := pick (get (first .).Values (last .)) "env" "resources" }}
{{- with $value }}
{{ dict $key . | toYaml }}
{{- end }}
{{- end }}
{{- end }}
