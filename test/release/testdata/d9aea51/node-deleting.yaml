apiVersion: v1
kind: Node
metadata:
  annotations:
    node.alpha.kubernetes.io/ttl: "0"
    plimsoll.dev/removal: '{"version":1,"phase":"Deleting","group":"general","instance":"general-2","started":"2026-12-29T23:36:02Z"}'
  creationTimestamp: "2026-12-29T23:35:45Z"
  labels:
    kubernetes.io/arch: amd64
    kubernetes.io/hostname: general-2
    kubernetes.io/os: linux
    sim.plimsoll.dev/group: general
    test.plimsoll.dev/group: general
  name: general-2
  resourceVersion: "341"
  uid: 93688fc2-9542-4ee8-8308-83b73a4e60e3
spec:
  providerID: sim://general-2
  taints:
  - effect: NoSchedule
    key: ToBeDeletedByClusterAutoscaler
    value: "1798587362"
status:
  allocatable:
    cpu: "4"
    ephemeral-storage: 100Gi
    memory: 16Gi
    pods: "110"
  capacity:
    cpu: "4"
    ephemeral-storage: 100Gi
    memory: 16Gi
    pods: "110"
  conditions:
  - lastHeartbeatTime: "2026-12-29T23:35:45Z"
    lastTransitionTime: "2026-12-29T23:35:45Z"
    status: "True"
    type: Ready
  daemonEndpoints:
    kubeletEndpoint:
      Port: 0
  nodeInfo:
    architecture: ""
    bootID: ""
    containerRuntimeVersion: ""
    kernelVersion: ""
    kubeProxyVersion: ""
    kubeletVersion: ""
    machineID: ""
    operatingSystem: ""
    osImage: ""
    systemUUID: ""
