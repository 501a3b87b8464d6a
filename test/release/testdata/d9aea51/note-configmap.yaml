apiVersion: v1
data:
  note.json: '{"learned":{"groups":{"general":{"seen":{"labels":{"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux","sim.plimsoll.dev/group":"general","test.plimsoll.dev/group":"general"},"allocatable":{"cpu":"4","ephemeral-storage":"100Gi","memory":"16Gi","pods":"110"}},"basis":{"labels":{"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux","sim.plimsoll.dev/group":"general"},"allocatable":{"cpu":"4","ephemeral-storage":"100Gi","memory":"16Gi","pods":"110"}}},"gpu":{"basis":{"labels":{"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux","sim.plimsoll.dev/group":"gpu"},"taints":[{"key":"nvidia.com/gpu","value":"present","effect":"NoSchedule"}],"allocatable":{"cpu":"8","ephemeral-storage":"100Gi","memory":"32Gi","nvidia.com/gpu":"1","pods":"110"}}},"large":{"basis":{"labels":{"kubernetes.io/arch":"amd64","kubernetes.io/os":"linux","sim.plimsoll.dev/group":"large"},"allocatable":{"cpu":"16","ephemeral-storage":"100Gi","memory":"64Gi","pods":"110"}}}}}}'
  version: "1"
kind: ConfigMap
metadata:
  creationTimestamp: "2026-12-29T23:35:52Z"
  labels:
    app.kubernetes.io/name: plimsoll
  name: plimsoll-note
  namespace: plimsoll
  resourceVersion: "344"
  uid: 8cee2f2d-e4ce-44de-a38d-8835e6a61cd4
