{{- if .Values.controller.enabled }}
{{- $controller := list . "controller" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "plimsoll.metadata" $controller | nindent 2 }}
spec:
  {{- /* A dry run holds no election, so it can have no standby. */}}
  replicas: {{ ternary (min 1 .Values.controller.replicas) .Values.controller.replicas (eq true .Values.controller.dryRun) }}
  selector:
    matchLabels:
      {{- include "plimsoll.selector" $controller | nindent 6 }}
  template:
    metadata:
      {{- include "plimsoll.podMetadata" $controller | nindent 6 }}
    spec:
      {{- include "plimsoll.podSpec" $controller | nindent 6 }}
      # Only a preference, so that a standby never buys a node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "plimsoll.selector" $controller | nindent 14 }}
      containers:
        - {{ include "plimsoll.container" $controller | indent 10 | trim }}
          args:
            - controller
            - --backend={{ include "plimsoll.backendAddress" . }}
            - --tls-ca=/etc/plimsoll/tls/ca.crt
            - --tls-cert=/etc/plimsoll/tls/tls.crt
            - --tls-key=/etc/plimsoll/tls/tls.key
            - --http-listen=:9092
            - --namespace={{ .Release.Namespace }}
            - --leader-elect
            - --log-format=json
            {{- if .Values.controller.dryRun }}
            - --dry-run
            {{- end }}
            {{- if .Values.controller.allowOverrides }}
            - --allow-overrides
            {{- end }}
            {{- range .Values.controller.args }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: http, containerPort: 9092}
          volumeMounts:
            - {name: tls, mountPath: /etc/plimsoll/tls, readOnly: true}
            {{- with .Values.controller.volumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: tls
          secret:
            secretName: {{ include "plimsoll.name" . }}-controller
        {{- with .Values.controller.volumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "plimsoll.metadata" $controller | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "plimsoll.selector" $controller | nindent 6 }}
{{- end }}
