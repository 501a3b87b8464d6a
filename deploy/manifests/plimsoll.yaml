---
# Source: plimsoll/templates/priority-class.yaml
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: plimsoll
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: priority
    app.kubernetes.io/version: "v0.1.0"
# The highest that is not reserved for the system classes, which some clouds keep to kube-system.
value: 1000000000
description: The autoscaler runs ahead of workloads, since it cannot order a node for itself.

---
# Source: plimsoll/templates/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: plimsoll-backend
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: backend
    app.kubernetes.io/version: "v0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/instance: "plimsoll"
      app.kubernetes.io/component: backend
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
      - podSelector:
          matchLabels:
            app.kubernetes.io/component: controller
            app.kubernetes.io/instance: plimsoll
            app.kubernetes.io/name: plimsoll
      ports:
      - port: grpc
    - from:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: monitoring
      ports:
      - port: http
    - ports:
      - port: readers
  egress:
    - {}
---
# Source: plimsoll/templates/network-policy.yaml
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: plimsoll-controller
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "v0.1.0"
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/instance: "plimsoll"
      app.kubernetes.io/component: controller
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
      - namespaceSelector:
          matchLabels:
            kubernetes.io/metadata.name: monitoring
      ports:
      - port: http
  egress:
    - {}

---
# Source: plimsoll/templates/controller.yaml
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: plimsoll-controller
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "v0.1.0"
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/instance: "plimsoll"
      app.kubernetes.io/component: controller

---
# Source: plimsoll/templates/backend.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll-backend
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: backend
    app.kubernetes.io/version: "v0.1.0"
automountServiceAccountToken: false
---
# Source: plimsoll/templates/cluster-readers.yaml
# The backend admits this account's tokens as a reader's. Give it no rights: readers can act as it.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll-reader
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: reader
    app.kubernetes.io/version: "v0.1.0"
automountServiceAccountToken: false
---
# Source: plimsoll/templates/controller-rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: plimsoll-controller
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "v0.1.0"
---
# Source: plimsoll/templates/backend.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: plimsoll-backend
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: backend
    app.kubernetes.io/version: "v0.1.0"
data:
  config.yaml: |
    {}
---
# Source: plimsoll/templates/crd.yaml
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    controller-gen.kubebuilder.io/version: v0.23.0
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  name: workloadscalers.plimsoll.dev
spec:
  group: plimsoll.dev
  names:
    categories:
    - all
    kind: WorkloadScaler
    listKind: WorkloadScalerList
    plural: workloadscalers
    shortNames:
    - wls
    singular: workloadscaler
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.scaleTargetRef.kind
      name: Kind
      type: string
    - jsonPath: .spec.scaleTargetRef.name
      name: Target
      type: string
    - jsonPath: .status.minReplicas
      name: Min
      type: integer
    - jsonPath: .spec.maxReplicas
      name: Max
      type: integer
    - jsonPath: .status.currentReplicas
      name: Replicas
      type: integer
    - jsonPath: .status.desiredReplicas
      name: Desired
      type: integer
    - jsonPath: .status.decider
      name: Decider
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.hpaName
      name: HPA
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          WorkloadScaler scales a workload on metrics and schedules, and has nodes ordered before its pods wait.
          Its spec is a superset of an autoscaling/v2 HorizontalPodAutoscaler's: change apiVersion and kind to convert one.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: What to scale, on what, and within which bounds.
            properties:
              adoptHPA:
                description: |-
                  Takes over an HPA that already scales the target, instead of reporting a conflict.
                  An HPA that belongs to another controller is never taken.
                type: boolean
              behavior:
                description: |-
                  The pace of scaling. Without it the count may double, or reach 4, in 15 seconds, and shrinks to the highest
                  recommendation of the last 5 minutes.
                properties:
                  scaleDown:
                    description: The rules for shrinking. By default the window is
                      300 seconds, and there is no rate limit.
                    properties:
                      policies:
                        description: Limits on the rate of change. They replace the
                          default ones.
                        items:
                          description: ScalingPolicy limits the change within a period.
                          properties:
                            periodSeconds:
                              description: The length of the period.
                              format: int32
                              maximum: 1800
                              minimum: 1
                              type: integer
                            type:
                              description: Whether value is a number of pods, or a
                                percentage of the count at the start of the period.
                              enum:
                              - Pods
                              - Percent
                              type: string
                            value:
                              description: The largest change.
                              format: int32
                              minimum: 1
                              type: integer
                          required:
                          - periodSeconds
                          - type
                          - value
                          type: object
                        maxItems: 64
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                      selectPolicy:
                        description: Max, the default, takes the policy that allows
                          the largest change, and Min the smallest. Disabled allows
                          none.
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                      stabilizationWindowSeconds:
                        description: The count moves only as far as every recommendation
                          of this many seconds agrees.
                        format: int32
                        maximum: 3600
                        minimum: 0
                        type: integer
                      tolerance:
                        description: |-
                          How far the ratio of metric to target may stray from 1 without a change. The default is 0.1.
                          Before Kubernetes 1.35 the stock HPA ignores it, so it needs decider Backend there.
                        exclusiveMinimum: false
                        maxItems: 0
                        maxLength: 64
                        maxProperties: 0
                        minItems: 1
                        minProperties: 1
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([numk]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                  scaleUp:
                    description: The rules for growing. By default there is no window,
                      and 4 pods or 100% may be added in 15 seconds.
                    properties:
                      policies:
                        description: Limits on the rate of change. They replace the
                          default ones.
                        items:
                          description: ScalingPolicy limits the change within a period.
                          properties:
                            periodSeconds:
                              description: The length of the period.
                              format: int32
                              maximum: 1800
                              minimum: 1
                              type: integer
                            type:
                              description: Whether value is a number of pods, or a
                                percentage of the count at the start of the period.
                              enum:
                              - Pods
                              - Percent
                              type: string
                            value:
                              description: The largest change.
                              format: int32
                              minimum: 1
                              type: integer
                          required:
                          - periodSeconds
                          - type
                          - value
                          type: object
                        maxItems: 64
                        minItems: 1
                        type: array
                        x-kubernetes-list-type: atomic
                      selectPolicy:
                        description: Max, the default, takes the policy that allows
                          the largest change, and Min the smallest. Disabled allows
                          none.
                        enum:
                        - Max
                        - Min
                        - Disabled
                        type: string
                      stabilizationWindowSeconds:
                        description: The count moves only as far as every recommendation
                          of this many seconds agrees.
                        format: int32
                        maximum: 3600
                        minimum: 0
                        type: integer
                      tolerance:
                        description: |-
                          How far the ratio of metric to target may stray from 1 without a change. The default is 0.1.
                          Before Kubernetes 1.35 the stock HPA ignores it, so it needs decider Backend there.
                        exclusiveMinimum: false
                        maxItems: 0
                        maxLength: 64
                        maxProperties: 0
                        minItems: 1
                        minProperties: 1
                        minimum: 0
                        not:
                          enum:
                          - true
                          - false
                        pattern: ^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([numk]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-preserve-unknown-fields: true
                    type: object
                type: object
              decider:
                description: |-
                  Who decides the count: the stock HPA controller, or the Plimsoll backend. The default is HPA, unless
                  selectionStrategy is OwnerReference. Either way, Plimsoll scales to and from zero and applies fallbacks.
                enum:
                - HPA
                - Backend
                type: string
              headroom:
                anyOf:
                - type: integer
                - type: string
                description: 'Room to keep free on nodes for further replicas: a count
                  such as 3, or a share of the replicas such as 20%.'
                maxLength: 7
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must be a count such as 3 or a percentage such as 20%
                  rule: 'type(self) == int ? self >= 0 && self <= 999999 : self.matches(''^[0-9]{1,6}%?$'')'
              maxReplicas:
                description: The most replicas.
                format: int32
                minimum: 1
                type: integer
              metrics:
                description: What to scale on. The metric that calls for the most
                  replicas wins. The default is 80% CPU utilization.
                items:
                  description: Metric is something to scale on, with its target. Set
                    the one source that type names.
                  properties:
                    containerResource:
                      description: One container's use of a resource, measured against
                        that container's own request.
                      properties:
                        container:
                          description: The name of a container or sidecar.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        name:
                          description: 'The resource: cpu or memory.'
                          maxLength: 317
                          minLength: 1
                          type: string
                        target:
                          description: 'The level to keep: type, and exactly one of
                            averageUtilization and averageValue.'
                          maxProperties: 2
                          minProperties: 2
                          properties:
                            averageUtilization:
                              description: Usage as a percentage of requests. It may
                                exceed 100.
                              format: int32
                              minimum: 1
                              type: integer
                            averageValue:
                              description: Usage for each pod, such as 500m or 1Gi.
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: Utilization or AverageValue.
                              enum:
                              - Utilization
                              - AverageValue
                              - Value
                              type: string
                          required:
                          - type
                          type: object
                      required:
                      - container
                      - name
                      - target
                      type: object
                    external:
                      description: The sum of some series from the external metrics
                        API.
                      properties:
                        fallback:
                          description: The least count to run while the metric keeps
                            failing. It never shrinks the workload.
                          properties:
                            failureDurationSeconds:
                              description: How long the metric must have failed. The
                                default is 180.
                              format: int32
                              minimum: 0
                              type: integer
                            replicas:
                              description: The count.
                              format: int32
                              minimum: 1
                              type: integer
                          required:
                          - replicas
                          type: object
                        metric:
                          description: The metric to read.
                          properties:
                            name:
                              description: The metric's name.
                              maxLength: 512
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the metric to the series with these
                                labels.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                        target:
                          description: 'The level to keep: type, and exactly one of
                            value and averageValue.'
                          maxProperties: 2
                          minProperties: 2
                          properties:
                            averageValue:
                              description: The value for each replica.
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: Value or AverageValue.
                              enum:
                              - Utilization
                              - AverageValue
                              - Value
                              type: string
                            value:
                              description: The value in all.
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - type
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    object:
                      description: One value that describes a Kubernetes object, from
                        the custom metrics API.
                      properties:
                        describedObject:
                          description: The object that the metric describes. A Namespace
                            always means the scaler's own.
                          properties:
                            apiVersion:
                              description: The object's API group and version, such
                                as apps/v1.
                              maxLength: 317
                              pattern: ^([a-z0-9.-]+/)?[a-z0-9]*$
                              type: string
                            kind:
                              description: The object's kind, such as Deployment.
                              maxLength: 63
                              pattern: ^[A-Za-z][A-Za-z0-9-]*$
                              type: string
                            name:
                              description: The object's name.
                              maxLength: 253
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                          required:
                          - kind
                          - name
                          type: object
                        metric:
                          description: The metric to read.
                          properties:
                            name:
                              description: The metric's name.
                              maxLength: 512
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the metric to the series with these
                                labels.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                        target:
                          description: 'The level to keep: type, and exactly one of
                            value and averageValue.'
                          maxProperties: 2
                          minProperties: 2
                          properties:
                            averageValue:
                              description: The value for each replica.
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: Value or AverageValue.
                              enum:
                              - Utilization
                              - AverageValue
                              - Value
                              type: string
                            value:
                              description: The value in all.
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - type
                          type: object
                      required:
                      - describedObject
                      - metric
                      - target
                      type: object
                    pods:
                      description: A value for each pod, from the custom metrics API.
                      properties:
                        metric:
                          description: The metric to read.
                          properties:
                            name:
                              description: The metric's name.
                              maxLength: 512
                              pattern: ^[^/%]*[^/%.][^/%]*$
                              type: string
                            selector:
                              description: Narrows the metric to the series with these
                                labels.
                              properties:
                                matchExpressions:
                                  description: matchExpressions is a list of label
                                    selector requirements. The requirements are ANDed.
                                  items:
                                    description: |-
                                      A label selector requirement is a selector that contains values, a key, and an operator that
                                      relates the key and values.
                                    properties:
                                      key:
                                        description: key is the label key that the
                                          selector applies to.
                                        type: string
                                      operator:
                                        description: |-
                                          operator represents a key's relationship to a set of values.
                                          Valid operators are In, NotIn, Exists and DoesNotExist.
                                        type: string
                                      values:
                                        description: |-
                                          values is an array of string values. If the operator is In or NotIn,
                                          the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                          the values array must be empty. This array is replaced during a strategic
                                          merge patch.
                                        items:
                                          type: string
                                        type: array
                                        x-kubernetes-list-type: atomic
                                    required:
                                    - key
                                    - operator
                                    type: object
                                  type: array
                                  x-kubernetes-list-type: atomic
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: |-
                                    matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                                    map is equivalent to an element of matchExpressions, whose key field is "key", the
                                    operator is "In", and the values array contains only "value". The requirements are ANDed.
                                  type: object
                              type: object
                              x-kubernetes-map-type: atomic
                          required:
                          - name
                          type: object
                        target:
                          description: The level to keep.
                          properties:
                            averageValue:
                              description: The value for each pod.
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: AverageValue.
                              enum:
                              - Utilization
                              - AverageValue
                              - Value
                              type: string
                          required:
                          - averageValue
                          - type
                          type: object
                      required:
                      - metric
                      - target
                      type: object
                    resource:
                      description: The pods' use of a resource. Pod-level requests,
                        where set, are what utilization is measured against.
                      properties:
                        name:
                          description: 'The resource: cpu or memory.'
                          maxLength: 317
                          minLength: 1
                          type: string
                        target:
                          description: 'The level to keep: type, and exactly one of
                            averageUtilization and averageValue.'
                          maxProperties: 2
                          minProperties: 2
                          properties:
                            averageUtilization:
                              description: Usage as a percentage of requests. It may
                                exceed 100.
                              format: int32
                              minimum: 1
                              type: integer
                            averageValue:
                              description: Usage for each pod, such as 500m or 1Gi.
                              exclusiveMinimum: true
                              maxItems: 0
                              maxLength: 64
                              maxProperties: 0
                              minItems: 1
                              minProperties: 1
                              minimum: 0
                              not:
                                enum:
                                - true
                                - false
                              pattern: ^\+?(0*[1-9][0-9]*(\.[0-9]*)?|0*\.0*[1-9][0-9]*)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                              x-kubernetes-preserve-unknown-fields: true
                            type:
                              description: Utilization or AverageValue.
                              enum:
                              - Utilization
                              - AverageValue
                              - Value
                              type: string
                          required:
                          - type
                          type: object
                      required:
                      - name
                      - target
                      type: object
                    type:
                      description: The kind of source.
                      enum:
                      - Resource
                      - ContainerResource
                      - Pods
                      - Object
                      - External
                      type: string
                  required:
                  - type
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .resource
                    message: must be set if, and only if, type is Resource
                    rule: has(self.resource) == (self.type == 'Resource')
                  - fieldPath: .containerResource
                    message: must be set if, and only if, type is ContainerResource
                    rule: has(self.containerResource) == (self.type == 'ContainerResource')
                  - fieldPath: .pods
                    message: must be set if, and only if, type is Pods
                    rule: has(self.pods) == (self.type == 'Pods')
                  - fieldPath: .object
                    message: must be set if, and only if, type is Object
                    rule: has(self.object) == (self.type == 'Object')
                  - fieldPath: .external
                    message: must be set if, and only if, type is External
                    rule: has(self.external) == (self.type == 'External')
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              minReplicas:
                description: |-
                  The fewest replicas. The default is 1. Zero needs an Object or External metric, or a schedule.
                  With no such metric, the workload is at zero whenever no schedule is active.
                format: int32
                minimum: 0
                type: integer
              paused:
                description: Stops all scaling. The workload keeps its count and can
                  be scaled by hand, unless pausedReplicas is set.
                type: boolean
              pausedReplicas:
                description: The count to hold while paused. It may be 0, or otherwise
                  outside the bounds.
                format: int32
                minimum: 0
                type: integer
              prediction:
                description: 'Gets ready for the load that earlier days and weeks
                  had at this time. `prediction: {}` turns it on.'
                properties:
                  maxRise:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      The most that is added to what the present demand or the minimum calls for: a count such as 10, or a share such as 50%.
                      The default is 100% or 4, whichever is more. With 0 the methods are judged and nothing is raised.
                    maxLength: 7
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a count such as 10 or a percentage such as
                        50%
                      rule: 'type(self) == int ? self >= 0 && self <= 999999 : self.matches(''^[0-9]{1,6}%?$'')'
                  mode:
                    description: |-
                      What is raised. Nodes, the default, orders nodes ahead and leaves the count to the metrics.
                      Replicas also raises the minimum, one pod start ahead.
                    enum:
                    - Nodes
                    - Replicas
                    type: string
                  seed:
                    description: Earlier demand, as `plimsoll seed` prints it. It
                      stands in for the times that the scaler has not recorded.
                    maxLength: 32768
                    type: string
                  timeZone:
                    description: The IANA time zone whose clocks the load follows,
                      such as Europe/Paris. The default is UTC.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: must be an IANA time zone such as Europe/Paris
                      rule: self != 'Local' && !self.contains(':') && timestamp('2000-01-01T00:00:00Z').getHours(self)
                        >= 0
                type: object
              scaleTargetRef:
                description: 'The workload to scale: any kind with a /scale subresource,
                  in the same namespace.'
                properties:
                  apiVersion:
                    description: The object's API group and version, such as apps/v1.
                    maxLength: 317
                    pattern: ^([a-z0-9.-]+/)?[a-z0-9]*$
                    type: string
                  kind:
                    description: The object's kind, such as Deployment.
                    maxLength: 63
                    pattern: ^[A-Za-z][A-Za-z0-9-]*$
                    type: string
                  name:
                    description: The object's name.
                    maxLength: 253
                    pattern: ^[^/%]*[^/%.][^/%]*$
                    type: string
                required:
                - kind
                - name
                type: object
                x-kubernetes-validations:
                - fieldPath: .apiVersion
                  message: must name the kind's API group, as in apps/v1
                  rule: self.kind == 'ReplicationController' || (has(self.apiVersion)
                    && self.apiVersion.contains('/'))
              schedules:
                description: Stretches of time in which the minimum is higher. Nodes
                  are ordered ahead of each start.
                items:
                  description: Schedule raises the minimum from each start until the
                    next end.
                  properties:
                    end:
                      description: When it ends, such as "0 22 * * *".
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: 'must have five fields: minute, hour, day of the
                          month, month and day of the week'
                        rule: self.matches(r'^\S+( +\S+){4}$')
                      - message: the minute (first field) must be 0 to 59
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){0}(\*|[0-5]?\d(-[0-5]?\d)?)(/[1-9]\d?)?(,(\*|[0-5]?\d(-[0-5]?\d)?)(/[1-9]\d?)?)*(
                          |$)'')'
                      - message: the hour (second field) must be 0 to 23
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){1}(\*|([01]?\d|2[0-3])(-([01]?\d|2[0-3]))?)(/[1-9]\d?)?(,(\*|([01]?\d|2[0-3])(-([01]?\d|2[0-3]))?)(/[1-9]\d?)?)*(
                          |$)'')'
                      - message: the day of the month (third field) must be 1 to 31
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){2}([*?]|(0?[1-9]|[12]\d|3[01])(-(0?[1-9]|[12]\d|3[01]))?)(/[1-9]\d?)?(,([*?]|(0?[1-9]|[12]\d|3[01])(-(0?[1-9]|[12]\d|3[01]))?)(/[1-9]\d?)?)*(
                          |$)'')'
                      - message: the month (fourth field) must be 1 to 12, or Jan
                          to Dec
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){3}(\*|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9]\d?)?(,(\*|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9]\d?)?)*(
                          |$)'')'
                      - message: the day of the week (fifth field) must be 0 to 6,
                          or Sun to Sat
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){4}([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9]\d?)?(,([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9]\d?)?)*(
                          |$)'')'
                    replicas:
                      description: The fewest replicas during the stretch.
                      format: int32
                      minimum: 1
                      type: integer
                    start:
                      description: When the stretch begins, in cron's five fields,
                        such as "30 6 * * Mon-Fri".
                      maxLength: 128
                      type: string
                      x-kubernetes-validations:
                      - message: 'must have five fields: minute, hour, day of the
                          month, month and day of the week'
                        rule: self.matches(r'^\S+( +\S+){4}$')
                      - message: the minute (first field) must be 0 to 59
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){0}(\*|[0-5]?\d(-[0-5]?\d)?)(/[1-9]\d?)?(,(\*|[0-5]?\d(-[0-5]?\d)?)(/[1-9]\d?)?)*(
                          |$)'')'
                      - message: the hour (second field) must be 0 to 23
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){1}(\*|([01]?\d|2[0-3])(-([01]?\d|2[0-3]))?)(/[1-9]\d?)?(,(\*|([01]?\d|2[0-3])(-([01]?\d|2[0-3]))?)(/[1-9]\d?)?)*(
                          |$)'')'
                      - message: the day of the month (third field) must be 1 to 31
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){2}([*?]|(0?[1-9]|[12]\d|3[01])(-(0?[1-9]|[12]\d|3[01]))?)(/[1-9]\d?)?(,([*?]|(0?[1-9]|[12]\d|3[01])(-(0?[1-9]|[12]\d|3[01]))?)(/[1-9]\d?)?)*(
                          |$)'')'
                      - message: the month (fourth field) must be 1 to 12, or Jan
                          to Dec
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){3}(\*|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9]\d?)?(,(\*|(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(-(0?[1-9]|1[0-2]|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec))?)(/[1-9]\d?)?)*(
                          |$)'')'
                      - message: the day of the week (fifth field) must be 0 to 6,
                          or Sun to Sat
                        rule: '!self.matches(r''^\S+( +\S+){4}$'') || self.matches(r''(?i)^(\S+
                          +){4}([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9]\d?)?(,([*?]|([0-6]|sun|mon|tue|wed|thu|fri|sat)(-([0-6]|sun|mon|tue|wed|thu|fri|sat))?)(/[1-9]\d?)?)*(
                          |$)'')'
                    timeZone:
                      description: The IANA time zone of start and end, such as Europe/Paris.
                        The default is UTC.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: must be an IANA time zone such as Europe/Paris
                        rule: self != 'Local' && !self.contains(':') && timestamp('2000-01-01T00:00:00Z').getHours(self)
                          >= 0
                  required:
                  - end
                  - replicas
                  - start
                  type: object
                  x-kubernetes-validations:
                  - fieldPath: .end
                    message: must differ from start
                    rule: self.start != self.end
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
              selectionStrategy:
                description: |-
                  Which pods count. LabelSelector, the default, takes all that match the target's selector.
                  OwnerReference takes only those of them that the target owns, directly or through other objects.
                enum:
                - LabelSelector
                - OwnerReference
                type: string
            required:
            - maxReplicas
            - scaleTargetRef
            type: object
            x-kubernetes-validations:
            - fieldPath: .minReplicas
              message: must not be above maxReplicas
              rule: '!has(self.minReplicas) || self.minReplicas <= self.maxReplicas'
            - fieldPath: .minReplicas
              message: 0 needs an Object or External metric, or a schedule, since
                nothing else could wake the workload
              rule: '!has(self.minReplicas) || self.minReplicas > 0 || (has(self.schedules)
                && size(self.schedules) > 0) || (has(self.metrics) && self.metrics.exists(m,
                m.type in [''Object'', ''External'']))'
            - fieldPath: .schedules
              message: a schedule's replicas must not be above maxReplicas
              rule: '!has(self.schedules) || self.schedules.all(s, s.replicas <= self.maxReplicas)'
            - fieldPath: .decider
              message: a stock HPA cannot select pods by owner; use Backend
              rule: '!has(self.decider) || self.decider != ''HPA'' || !has(self.selectionStrategy)
                || self.selectionStrategy != ''OwnerReference'''
          status:
            description: |-
              What the controller last saw and did. Measured values are left out, so that steady load causes no writes:
              `plimsoll explain workload` shows them.
            properties:
              conditions:
                description: |-
                  Ready sums up the others: AbleToScale, ScalingActive, ScalingLimited, MetricsAvailable, PodsSelected,
                  BackendAvailable, ScaledToZero and Predicting.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentReplicas:
                description: The replica count in the target's spec.
                format: int32
                type: integer
              decider:
                description: Who decides the count at present. It is HPA while a scaler
                  has fallen back from an unreachable backend.
                enum:
                - HPA
                - Backend
                type: string
              demandHistory:
                description: The demand of the last four weeks, encoded. It is recorded
                  while the spec has a prediction.
                type: string
              desiredReplicas:
                description: The count that the decider asks for.
                format: int32
                type: integer
              hpaName:
                description: The name of the HPA that this scaler owns.
                type: string
              lastScaleTime:
                description: When the count was last changed.
                format: date-time
                type: string
              minReplicas:
                description: The minimum in force, schedules included.
                format: int32
                type: integer
              observedGeneration:
                description: The generation of the spec that this status describes.
                format: int64
                type: integer
              recentShrinks:
                description: The backend's latest shrinks, so that rate policies still
                  hold after the controller restarts.
                items:
                  description: Shrink is a fall in the replica count.
                  properties:
                    replicas:
                      description: How many replicas were removed.
                      format: int32
                      type: integer
                    time:
                      description: When they were removed.
                      format: date-time
                      type: string
                  required:
                  - replicas
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name must have at most 244 characters, to leave room for its
            HPA's suffix
          rule: size(self.metadata.name) <= 244
    served: true
    storage: true
    subresources:
      status: {}

---
# Source: plimsoll/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: v0.1.0
  name: plimsoll-controller
rules:
  - apiGroups:
    - ""
    resourceNames:
    - cluster-autoscaler-status
    resources:
    - configmaps
    verbs:
    - list
  - apiGroups:
    - ""
    resources:
    - limitranges
    - namespaces
    - persistentvolumeclaims
    - persistentvolumes
    - podtemplates
    - resourcequotas
    verbs:
    - list
    - watch
  - apiGroups:
    - ""
    resourceNames:
    - kube-system
    resources:
    - namespaces
    verbs:
    - get
  - apiGroups:
    - ""
    resources:
    - nodes
    verbs:
    - delete
    - get
    - list
    - patch
    - watch
  - apiGroups:
    - ""
    resources:
    - pods
    - replicationcontrollers
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - ""
    resources:
    - pods/eviction
    verbs:
    - create
  - apiGroups:
    - ""
    resources:
    - pods/status
    verbs:
    - patch
  - apiGroups:
    - ""
    - events.k8s.io
    resources:
    - events
    verbs:
    - create
    - patch
  - apiGroups:
    - '*'
    resources:
    - '*/scale'
    verbs:
    - get
    - update
  - apiGroups:
    - apps
    resources:
    - daemonsets
    - deployments
    - replicasets
    - statefulsets
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - autoscaling
    resources:
    - horizontalpodautoscalers
    verbs:
    - create
    - delete
    - list
    - update
    - watch
  - apiGroups:
    - autoscaling.x-k8s.io
    resources:
    - capacitybuffers
    - provisioningrequests
    verbs:
    - list
    - watch
  - apiGroups:
    - autoscaling.x-k8s.io
    resources:
    - capacitybuffers/status
    - provisioningrequests/status
    verbs:
    - patch
  - apiGroups:
    - batch
    resources:
    - cronjobs
    verbs:
    - get
  - apiGroups:
    - batch
    resources:
    - jobs
    verbs:
    - get
    - list
    - watch
  - apiGroups:
    - custom.metrics.k8s.io
    - external.metrics.k8s.io
    resources:
    - '*'
    verbs:
    - get
    - list
  - apiGroups:
    - metrics.k8s.io
    resources:
    - pods
    verbs:
    - list
  - apiGroups:
    - node.k8s.io
    resources:
    - runtimeclasses
    verbs:
    - list
    - watch
  - apiGroups:
    - plimsoll.dev
    resources:
    - workloadscalers
    verbs:
    - list
    - watch
  - apiGroups:
    - plimsoll.dev
    resources:
    - workloadscalers/status
    verbs:
    - update
  - apiGroups:
    - policy
    resources:
    - poddisruptionbudgets
    verbs:
    - list
    - watch
  - apiGroups:
    - resource.k8s.io
    resources:
    - deviceclasses
    - resourceclaims
    - resourceclaimtemplates
    - resourceslices
    verbs:
    - list
    - watch
  - apiGroups:
    - scheduling.k8s.io
    resources:
    - podgroups
    - priorityclasses
    - workloads
    verbs:
    - list
    - watch
  - apiGroups:
    - storage.k8s.io
    resources:
    - csidrivers
    - csinodes
    - csistoragecapacities
    - storageclasses
    - volumeattachments
    verbs:
    - list
    - watch
---
# Source: plimsoll/templates/user-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-edit
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "v0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups: [plimsoll.dev]
    resources: [workloadscalers]
    verbs: ["create","update","patch","delete","deletecollection"]
---
# Source: plimsoll/templates/user-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: plimsoll-view
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "v0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [plimsoll.dev]
    resources: [workloadscalers]
    verbs: ["get","list","watch"]

---
# Source: plimsoll/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: v0.1.0
  name: plimsoll-controller
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: plimsoll-controller
subjects:
  - kind: ServiceAccount
    name: plimsoll-controller
    namespace: "plimsoll"
---
# Source: plimsoll/templates/cluster-readers.yaml
# It has no port-forward, which would also reach a provider on the pod's loopback, and no Secret.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: plimsoll-reader
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: reader
    app.kubernetes.io/version: "v0.1.0"
rules:
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:plimsoll-reader:https"]
    verbs: [get]
  - apiGroups: [""]
    resources: [serviceaccounts/token]
    resourceNames: [plimsoll-reader]
    verbs: [create]

---
# Source: plimsoll/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: v0.1.0
  name: plimsoll-controller
  namespace: plimsoll
rules:
  - apiGroups:
    - ""
    resources:
    - configmaps
    verbs:
    - create
  - apiGroups:
    - ""
    resourceNames:
    - plimsoll-history
    resources:
    - configmaps
    verbs:
    - get
    - update
  - apiGroups:
    - ""
    resourceNames:
    - plimsoll-note
    resources:
    - configmaps
    verbs:
    - get
    - update
  - apiGroups:
    - coordination.k8s.io
    resources:
    - leases
    verbs:
    - create
  - apiGroups:
    - coordination.k8s.io
    resourceNames:
    - plimsoll-controller
    resources:
    - leases
    verbs:
    - get
    - update
---
# Source: plimsoll/templates/controller-rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: plimsoll
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/version: v0.1.0
  name: plimsoll-controller
  namespace: plimsoll
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: plimsoll-controller
subjects:
  - kind: ServiceAccount
    name: plimsoll-controller
    namespace: "plimsoll"

---
# Source: plimsoll/templates/backend.yaml
apiVersion: v1
kind: Service
metadata:
  name: plimsoll-backend
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: backend
    app.kubernetes.io/version: "v0.1.0"
spec:
  type: ClusterIP
  selector:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: backend
  ports:
    - {name: grpc, port: 9090, targetPort: grpc}
    - {name: https, port: 9091, targetPort: http}
---
# Source: plimsoll/templates/cluster-readers.yaml
apiVersion: v1
kind: Service
metadata:
  name: plimsoll-reader
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: reader
    app.kubernetes.io/version: "v0.1.0"
spec:
  # A backend whose provider has never answered is not ready, and can say so.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: backend
  ports:
    - {name: https, port: 9093, targetPort: readers}
---
# Source: plimsoll/templates/backend.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll-backend
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: backend
    app.kubernetes.io/version: "v0.1.0"
spec:
  # One backend writes to the cloud, so the old one stops before the new one starts.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/instance: "plimsoll"
      app.kubernetes.io/component: backend
  template:
    metadata:
      annotations:
        cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
        plimsoll.dev/config-checksum: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
      labels:
        app.kubernetes.io/component: backend
        app.kubernetes.io/instance: plimsoll
        app.kubernetes.io/name: plimsoll
        app.kubernetes.io/version: v0.1.0
    spec:
      serviceAccountName: plimsoll-backend
      priorityClassName: "plimsoll"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - effect: NoExecute
        key: node.kubernetes.io/not-ready
        operator: Exists
        tolerationSeconds: 30
      - effect: NoExecute
        key: node.kubernetes.io/unreachable
        operator: Exists
        tolerationSeconds: 30
      containers:
        - name: backend
          image: "ghcr.io/plimsoll-autoscaler/plimsoll:v0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTPS}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          args:
            - serve
            - --listen=:9090
            - --http-listen=:9091
            - --config=/etc/plimsoll/config/config.yaml
            - --tls-cert=/etc/plimsoll/tls/tls.crt
            - --tls-key=/etc/plimsoll/tls/tls.key
            - --client-ca=/etc/plimsoll/tls/ca.crt
            - --cluster-listen=:9093
            - --cluster-reader=system:serviceaccount:plimsoll:plimsoll-reader
            - --cluster-ca=/etc/plimsoll/cluster/ca.crt
            - --log-format=json
          ports:
            - {name: grpc, containerPort: 9090}
            - {name: http, containerPort: 9091}
            - {name: readers, containerPort: 9093}
          volumeMounts:
            - {name: config, mountPath: /etc/plimsoll/config, readOnly: true}
            - {name: tls, mountPath: /etc/plimsoll/tls, readOnly: true}
            - {name: cluster-ca, mountPath: /etc/plimsoll/cluster, readOnly: true}
      volumes:
        - name: config
          configMap:
            name: plimsoll-backend
        - name: tls
          secret:
            secretName: plimsoll-backend
        - name: cluster-ca
          configMap:
            name: kube-root-ca.crt

---
# Source: plimsoll/templates/controller.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: plimsoll-controller
  namespace: "plimsoll"
  labels:
    app.kubernetes.io/name: plimsoll
    app.kubernetes.io/instance: "plimsoll"
    app.kubernetes.io/component: controller
    app.kubernetes.io/version: "v0.1.0"
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: plimsoll
      app.kubernetes.io/instance: "plimsoll"
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: plimsoll
        app.kubernetes.io/name: plimsoll
        app.kubernetes.io/version: v0.1.0
    spec:
      serviceAccountName: plimsoll-controller
      priorityClassName: "plimsoll"
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - effect: NoExecute
        key: node.kubernetes.io/not-ready
        operator: Exists
        tolerationSeconds: 30
      - effect: NoExecute
        key: node.kubernetes.io/unreachable
        operator: Exists
        tolerationSeconds: 30
      # Only a preference, so that a standby never buys a node.
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: plimsoll
              app.kubernetes.io/instance: "plimsoll"
              app.kubernetes.io/component: controller
      containers:
        - name: controller
          image: "ghcr.io/plimsoll-autoscaler/plimsoll:v0.1.0"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests:
              cpu: 100m
              memory: 256Mi
          args:
            - controller
            - --backend=plimsoll-backend.plimsoll.svc:9090
            - --tls-ca=/etc/plimsoll/tls/ca.crt
            - --tls-cert=/etc/plimsoll/tls/tls.crt
            - --tls-key=/etc/plimsoll/tls/tls.key
            - --http-listen=:9092
            - --namespace=plimsoll
            - --leader-elect
            - --log-format=json
          ports:
            - {name: http, containerPort: 9092}
          volumeMounts:
            - {name: tls, mountPath: /etc/plimsoll/tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: plimsoll-controller
