# Node groups for `plimsoll plan`, in the form of a ListNodeGroups reply.
groups:
  - id: general
    maxSize: 20
    hourlyPrice: 0.20
    template:
      labels:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        node.kubernetes.io/instance-type: standard-4
        topology.kubernetes.io/region: region-1
        topology.kubernetes.io/zone: region-1a
      allocatable: {cpu: "4", memory: 16Gi, pods: "110"}
  - id: large
    maxSize: 10
    hourlyPrice: 0.70
    template:
      labels:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64
        node.kubernetes.io/instance-type: standard-16
        topology.kubernetes.io/region: region-1
        topology.kubernetes.io/zone: region-1a
      allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
