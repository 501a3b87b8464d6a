# What `kubectl get nodes,deployments,pods -A -o yaml` prints, shortened: two 4-CPU nodes, each with 3 CPU in use.
apiVersion: v1
kind: List
metadata:
  resourceVersion: ""
items:
- apiVersion: v1
  kind: Node
  metadata:
    name: node-a
    uid: 6e1b6d1c-0001
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels: {eks.amazonaws.com/nodegroup: workers, kubernetes.io/hostname: node-a, kubernetes.io/os: linux}
  spec: {providerID: "aws:///eu-west-1a/i-0a"}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:01:00Z"}]
    fieldOfANewerKubernetes: true
- apiVersion: v1
  kind: Node
  metadata:
    name: node-b
    uid: 6e1b6d1c-0002
    creationTimestamp: "2026-01-01T00:00:00Z"
    labels: {eks.amazonaws.com/nodegroup: workers, kubernetes.io/hostname: node-b, kubernetes.io/os: linux}
  spec: {providerID: "aws:///eu-west-1a/i-0b"}
  status:
    allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
    conditions: [{type: Ready, status: "True", lastTransitionTime: "2026-01-01T00:01:00Z"}]
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: web, namespace: default, uid: 6e1b6d1c-0003}
  spec:
    replicas: 2
    selector: {matchLabels: {app: web}}
    template:
      metadata: {labels: {app: web}}
      spec:
        schedulerName: default-scheduler
        containers:
        - {name: app, image: web, env: [{name: PASSWORD, value: hunter2}], resources: {requests: {cpu: "3"}}}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-5d9c-aaaaa
    namespace: default
    uid: 6e1b6d1c-0004
    creationTimestamp: "2026-01-02T00:00:00Z"
    labels: {app: web, pod-template-hash: 5d9c}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9c, uid: 6e1b6d1c-0006, controller: true}]
  spec:
    nodeName: node-a
    schedulerName: default-scheduler
    containers:
    - {name: app, image: web, env: [{name: PASSWORD, value: hunter2}], resources: {requests: {cpu: "3"}}}
  status: {phase: Running}
- apiVersion: v1
  kind: Pod
  metadata:
    name: web-5d9c-bbbbb
    namespace: default
    uid: 6e1b6d1c-0005
    creationTimestamp: "2026-01-02T00:00:01Z"
    labels: {app: web, pod-template-hash: 5d9c}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-5d9c, uid: 6e1b6d1c-0006, controller: true}]
  spec:
    nodeName: node-b
    schedulerName: default-scheduler
    containers:
    - {name: app, image: web, env: [{name: PASSWORD, value: hunter2}], resources: {requests: {cpu: "3"}}}
  status: {phase: Running}
