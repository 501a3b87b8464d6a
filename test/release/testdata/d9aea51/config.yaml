clusterUID: 6f1c1f0e-3b0a-4f59-9d55-0c1e5d6f7a11
providers:
  - name: aws
    type: externalgrpc
    address: 127.0.0.1:8086
    tls: {caFile: ca.crt, certFile: tls.crt, keyFile: tls.key, serverName: provider.example.com}
    tokenFile: token
    timeout: 45s
    refreshInterval: 20s
  - name: metal
    type: http
    address: http://127.0.0.1:8087
    insecure: true
  - name: capi
    type: clusterapi
    clusterAPI:
      kubeconfig: management.kubeconfig
      namespace: fleet
      clusterName: shop
      selector: tier=workers
      apiGroup: cluster.example.com
      removablePoolKinds: [ExampleMachinePool]
planning:
  unneededAfter: 7m
  provisionTimeout: 21m
  schedulerNames: [default-scheduler, packer]
  startupTaints: [example.com/warming]
  expendableBelow: -5
  limits:
    nodes: 40
    resources: {cpu: 300, memory: 1Ti}
    devices: {gpu.example.com: 16}
  removal:
    maxDrains: 25%
    quietHours:
      - {start: 0 9 * * Mon-Fri, duration: 8h, timeZone: Europe/Oslo}
    evictCustomControllerPods: true
  groups:
    - match: "*"
      mode: RemoveEmpty
      headroom: 10%
    - match: aws/gpu-*
      mode: GrowOnly
      priority: 3
      hourlyPrice: 2.5
      headroom: 1
      bootTime: 9m
      template:
        labels: {accelerator: a100}
        taints: [{key: gpu, value: present, effect: NoSchedule}]
        allocatable: {cpu: 31500m, memory: 240Gi, pods: 110}
        devices:
          - {driver: gpu.example.com, count: 4, attributes: {model: a100}, capacity: {memory: 80Gi}}
        attachLimits: {ebs.csi.aws.com: 25}
