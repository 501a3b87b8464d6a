apiVersion: plimsoll.dev/v1alpha1
kind: WorkloadScaler
metadata:
  creationTimestamp: "2026-12-29T23:35:48Z"
  generation: 1
  name: web
  namespace: default
  resourceVersion: "311"
  uid: d123d642-fe36-40d4-bd9a-5eec986d6487
spec:
  adoptHPA: true
  behavior:
    scaleDown:
      policies:
      - periodSeconds: 600
        type: Percent
        value: 50
      selectPolicy: Min
      stabilizationWindowSeconds: 0
    scaleUp:
      policies:
      - periodSeconds: 60
        type: Pods
        value: 8
      selectPolicy: Max
      stabilizationWindowSeconds: 0
      tolerance: 0.05
  decider: Backend
  headroom: 1
  maxReplicas: 8
  metrics:
  - resource:
      name: cpu
      target:
        averageUtilization: 50
        type: Utilization
    type: Resource
  - containerResource:
      container: web
      name: cpu
      target:
        averageValue: 600m
        type: AverageValue
    type: ContainerResource
  minReplicas: 2
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: web
  schedules:
  - end: 0 22 1 6 *
    replicas: 6
    start: 30 6 1 6 *
    timeZone: Europe/Paris
  selectionStrategy: OwnerReference
status:
  conditions:
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: the pods that the target owns count
    observedGeneration: 1
    reason: SelectedByOwner
    status: "True"
    type: PodsSelected
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: the backend calculates replica counts
    observedGeneration: 1
    reason: Answering
    status: "True"
    type: BackendAvailable
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: no metric fails
    observedGeneration: 1
    reason: MetricsRead
    status: "True"
    type: MetricsAvailable
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: recommended size matches current size
    observedGeneration: 1
    reason: ReadyForNewScale
    status: "True"
    type: AbleToScale
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: the backend gets a count from the metrics
    observedGeneration: 1
    reason: ValidMetricFound
    status: "True"
    type: ScalingActive
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: the metrics call for less than the minimum
    observedGeneration: 1
    reason: TooFewReplicas
    status: "True"
    type: ScalingLimited
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: the backend decides the count
    observedGeneration: 1
    reason: Scaling
    status: "True"
    type: Ready
  currentReplicas: 2
  decider: Backend
  desiredReplicas: 2
  hpaName: web-plimsoll
  lastScaleTime: "2026-12-29T23:35:54Z"
  minReplicas: 2
  observedGeneration: 1
  recentShrinks:
  - replicas: 2
    time: "2026-12-29T23:35:55Z"
