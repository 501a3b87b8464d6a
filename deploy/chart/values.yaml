image:
  repository: ghcr.io/plimsoll-autoscaler/plimsoll
  # Empty means the chart's appVersion.
  tag: ""
  # A digest such as sha256:... wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

crds:
  # The CRD is updated by an upgrade and kept by an uninstall.
  install: true

# Three Secrets, plimsoll-backend, plimsoll-controller and plimsoll-reader, each hold ca.crt, tls.crt and tls.key.
credentials:
  # Helm:        made at install and kept by upgrades. `helm template` makes new ones each time.
  # CertManager: issued and renewed by cert-manager. The chart renders the same every time.
  # Existing:    made by you. The chart renders the same every time.
  source: Helm
  # More DNS names or IP addresses for the backend's certificate.
  extraNames: []
  # A Secret of yours whose key `tokens` is the backend's token file. It replaces the reader token that Helm makes.
  tokenSecret: ""

# Empty makes a class of the chart's own: the autoscaler cannot order a node for itself.
priorityClassName: ""

backend:
  # Turn off for a backend outside the cluster, and set controller.backendAddress.
  enabled: true
  # The config file. With no providers, the backend runs a simulated cloud.
  config: {}
  # Runs plimsoll-aws beside the backend, once cluster or tags is set. See docs/aws.md.
  aws:
    # Scales the groups tagged k8s.io/cluster-autoscaler/enabled and k8s.io/cluster-autoscaler/<cluster>.
    cluster: ""
    # Tags, as key or key=value, that the groups must have.
    tags: []
    # Groups that choose among all instance types, such as {name: general, launchTemplate: nodes, subnets: [subnet-1a2b]}. They need cluster.
    pools: []
    # Leaves all Auto Scaling groups alone.
    onlyPools: false
    # The name or URL of an SQS queue with notices of interruption and maintenance.
    queue: ""
    # EKS supplies it together with a pod's role.
    region: ""
    env: []
    volumeMounts: []
    resources:
      requests:
        cpu: 20m
        memory: 128Mi
  # Runs plimsoll-hetzner beside the backend, once nodes is set. See docs/hetzner.md.
  hetzner:
    # A pool each, as min:max:type:location:name. Several types or locations, as in "0:20:cpx*:fsn1,nbg1:workers", make a catalogue.
    nodes: []
    # A Secret of yours whose keys are the variables, such as HCLOUD_TOKEN.
    secret: plimsoll-hetzner
    env: []
    volumeMounts: []
    resources:
      requests:
        cpu: 20m
        memory: 32Mi
  # Lets the clusterapi provider scale the Machines in these namespaces of this cluster.
  clusterAPINamespaces: []
  # Lets users with the Role plimsoll-reader run `plimsoll status` and the like with only their kubeconfig.
  clusterReaders: true
  service:
    type: ClusterIP
    annotations: {}
  # Where a cloud's workload identity is named.
  serviceAccountAnnotations: {}
  # More containers, such as a provider that listens on loopback.
  sidecars: []
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
  podLabels: {}
  podAnnotations:
    cluster-autoscaler.kubernetes.io/safe-to-evict: "false"
  nodeSelector:
    kubernetes.io/os: linux
  # The chart adds 30 s for not-ready and unreachable, unless you name those taints here.
  tolerations: []
  affinity: {}

controller:
  # Turn off where only a backend is wanted, as in a management cluster.
  enabled: true
  # One leads and the others stand by.
  replicas: 2
  # host:port of a backend outside this release.
  backendAddress: ""
  # Shows what would happen, and changes nothing in the cluster or the cloud.
  dryRun: false
  # Lets planning.removal.deadlineOverrides take effect, and grants the right to delete pods for that.
  allowOverrides: false
  # More RBAC rules, such as `get` on custom resources that own pods.
  extraRules: []
  args: []
  env: []
  volumes: []
  volumeMounts: []
  resources:
    requests:
      cpu: 100m
      memory: 256Mi
  podLabels: {}
  podAnnotations: {}
  nodeSelector:
    kubernetes.io/os: linux
  # The chart adds 30 s for not-ready and unreachable, unless you name those taints here.
  tolerations: []
  affinity: {}

networkPolicy:
  enabled: true
  # NetworkPolicy peers, besides the controller, that may reach the API.
  apiFrom: []
  # NetworkPolicy peers from which the API server's proxy calls, for backend.clusterReaders. Empty admits any.
  readersFrom: []
  # NetworkPolicy peers that may reach the metrics and the status page.
  metricsFrom:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: monitoring
  # Egress rules for the way to the cloud, and to the API server. Empty allows all, also under default-deny.
  # Rules of yours replace that, and the chart adds DNS and the controller's way to the backend.
  backendEgress: []
  controllerEgress: []

monitoring:
  # Two PodMonitors and a PrometheusRule.
  prometheusOperator: false
  # The labels by which your Prometheus selects them.
  labels: {}
  # A ConfigMap that Grafana's dashboard sidecar picks up.
  grafanaDashboard: false
