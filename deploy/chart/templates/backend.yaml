{{- if .Values.backend.enabled }}
{{- $backend := list . "backend" }}
{{- $name := printf "%s-backend" (include "plimsoll.name" .) }}
{{- $tokenSecret := include "plimsoll.tokenSecret" . }}
{{- $config := include "plimsoll.config" . | fromYaml }}
{{- $clouds := include "plimsoll.clouds" . | fromYaml }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plimsoll.metadata" $backend | nindent 2 }}
  {{- with .Values.backend.serviceAccountAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
automountServiceAccountToken: {{ not (empty .Values.backend.clusterAPINamespaces) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "plimsoll.metadata" $backend | nindent 2 }}
data:
  config.yaml: |
    {{- toYaml $config | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "plimsoll.metadata" $backend | nindent 2 }}
  {{- with .Values.backend.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.backend.service.type }}
  selector:
    {{- include "plimsoll.selector" $backend | nindent 4 }}
  ports:
    - {name: grpc, port: 9090, targetPort: grpc}
    - {name: https, port: 9091, targetPort: http}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plimsoll.metadata" $backend | nindent 2 }}
spec:
  # One backend writes to the cloud, so the old one stops before the new one starts.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "plimsoll.selector" $backend | nindent 6 }}
  template:
    metadata:
      {{- /* The planning section reloads. A change to the rest needs the restart that this checksum brings. */}}
      {{- $checksum := dict "plimsoll.dev/config-checksum" (omit $config "planning" | toJson | sha256sum) }}
      {{- merge (dict "annotations" $checksum) (include "plimsoll.podMetadata" $backend | fromYaml) | toYaml | nindent 6 }}
    spec:
      {{- include "plimsoll.podSpec" $backend | nindent 6 }}
      containers:
        - {{ include "plimsoll.container" $backend | indent 10 | trim }}
          args:
            - serve
            - --listen=:9090
            - --http-listen=:9091
            - --config=/etc/plimsoll/config/config.yaml
            - --tls-cert=/etc/plimsoll/tls/tls.crt
            - --tls-key=/etc/plimsoll/tls/tls.key
            - --client-ca=/etc/plimsoll/tls/ca.crt
            {{- if $tokenSecret }}
            - --token-file=/etc/plimsoll/tokens/tokens
            {{- end }}
            {{- if .Values.backend.clusterReaders }}
            - --cluster-listen=:9093
            - --cluster-reader=system:serviceaccount:{{ .Release.Namespace }}:{{ include "plimsoll.name" . }}-reader
            - --cluster-ca=/etc/plimsoll/cluster/ca.crt
            {{- end }}
            - --log-format=json
            {{- range .Values.backend.args }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: grpc, containerPort: 9090}
            - {name: http, containerPort: 9091}
            {{- if .Values.backend.clusterReaders }}
            - {name: readers, containerPort: 9093}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/plimsoll/config, readOnly: true}
            - {name: tls, mountPath: /etc/plimsoll/tls, readOnly: true}
            {{- if $tokenSecret }}
            - {name: tokens, mountPath: /etc/plimsoll/tokens, readOnly: true}
            {{- end }}
            {{- if .Values.backend.clusterReaders }}
            - {name: cluster-ca, mountPath: /etc/plimsoll/cluster, readOnly: true}
            {{- end }}
            {{- if $clouds }}
            - {name: sockets, mountPath: /run/plimsoll}
            {{- end }}
            {{- with .Values.backend.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
        {{- if $clouds }}
        {{- include "plimsoll.cloudContainers" . | nindent 8 }}
        {{- end }}
        {{- with .Values.backend.sidecars }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
        - name: config
          configMap:
            name: {{ $name }}
        - name: tls
          secret:
            secretName: {{ $name }}
        {{- if $tokenSecret }}
        - name: tokens
          secret:
            secretName: {{ quote $tokenSecret }}
            items:
              - {key: tokens, path: tokens}
        {{- end }}
        {{- if .Values.backend.clusterReaders }}
        - name: cluster-ca
          configMap:
            name: kube-root-ca.crt
        {{- end }}
        {{- if $clouds }}
        - name: sockets
          emptyDir: {medium: Memory, sizeLimit: 1Mi}
        {{- end }}
        {{- with .Values.backend.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
