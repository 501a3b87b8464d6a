# One group with a catalogue, for `plimsoll plan`. Each offering's template is laid over the group's.
groups:
  - id: general
    maxSize: 100
    template:
      labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64, topology.kubernetes.io/zone: region-1a}
      allocatable: {pods: "110"}
    offerings:
      - id: standard-4
        hourlyPrice: 0.20
        template:
          labels: {node.kubernetes.io/instance-type: standard-4}
          allocatable: {cpu: "4", memory: 16Gi}
      - id: standard-16
        hourlyPrice: 0.70
        template:
          labels: {node.kubernetes.io/instance-type: standard-16}
          allocatable: {cpu: "16", memory: 64Gi}
      - id: standard-8/spot
        hourlyPrice: 0.12
        template:
          labels: {node.kubernetes.io/instance-type: standard-8, karpenter.sh/capacity-type: spot}
          allocatable: {cpu: "8", memory: 32Gi}
      - id: memory-8/spot
        hourlyPrice: 0.14
        template:
          labels: {node.kubernetes.io/instance-type: memory-8, karpenter.sh/capacity-type: spot}
          allocatable: {cpu: "8", memory: 64Gi}
