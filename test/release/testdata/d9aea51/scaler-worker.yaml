apiVersion: plimsoll.dev/v1alpha1
kind: WorkloadScaler
metadata:
  creationTimestamp: "2026-12-29T23:35:49Z"
  generation: 1
  name: worker
  namespace: default
  resourceVersion: "282"
  uid: 8019fe8e-b50e-48f2-b74e-b0848a230866
spec:
  headroom: 20%
  maxReplicas: 30
  metrics:
  - pods:
      metric:
        name: requests
        selector:
          matchLabels:
            verb: GET
      target:
        averageValue: "10"
        type: AverageValue
    type: Pods
  - object:
      describedObject:
        apiVersion: v1
        kind: Service
        name: worker
      metric:
        name: hits
      target:
        type: Value
        value: 2k
    type: Object
  - external:
      fallback:
        failureDurationSeconds: 60
        replicas: 5
      metric:
        name: queue
        selector:
          matchExpressions:
          - key: name
            operator: In
            values:
            - jobs
      target:
        averageValue: 30
        type: AverageValue
    type: External
  minReplicas: 0
  paused: true
  pausedReplicas: 0
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: worker
status:
  conditions:
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: the scaler may wake the workload from zero
    observedGeneration: 1
    reason: ScaledToZero
    status: "True"
    type: ScaledToZero
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: the target's scale can be read
    observedGeneration: 1
    reason: SucceededGetScale
    status: "True"
    type: AbleToScale
  - lastTransitionTime: "2026-12-29T23:35:53Z"
    message: spec.paused is set
    observedGeneration: 1
    reason: Paused
    status: "False"
    type: Ready
  currentReplicas: 0
  decider: Backend
  desiredReplicas: 0
  hpaName: worker-plimsoll
  minReplicas: 0
  observedGeneration: 1
