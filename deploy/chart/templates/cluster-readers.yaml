{{- /* What `plimsoll status` needs to reach the backend with only a kubeconfig. */}}
{{- if and .Values.backend.enabled .Values.backend.clusterReaders }}
{{- $reader := list . "reader" }}
{{- $name := printf "%s-reader" (include "plimsoll.name" .) }}
# The backend admits this account's tokens as a reader's. Give it no rights: readers can act as it.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "plimsoll.metadata" $reader | nindent 2 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  {{- include "plimsoll.metadata" $reader | nindent 2 }}
spec:
  # A backend whose provider has never answered is not ready, and can say so.
  publishNotReadyAddresses: true
  selector:
    {{- include "plimsoll.selector" (list . "backend") | nindent 4 }}
  ports:
    - {name: https, port: 9093, targetPort: readers}
---
# It has no port-forward, which would also reach a provider on the pod's loopback, and no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "plimsoll.metadata" $reader | nindent 2 }}
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:{{ $name }}:https"]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [{{ $name }}]
    verbs: [create]
{{- end }}
