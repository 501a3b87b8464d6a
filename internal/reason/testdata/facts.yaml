# A realistic sample of each fact, by name. A key such as CODE.name holds for that code alone.
annotation: cluster-autoscaler.kubernetes.io/safe-to-evict=false
NODE_REMOVAL_DISABLED.annotation: cluster-autoscaler.kubernetes.io/scale-down-disabled=true
available: "3.9"
DEVICES_UNAVAILABLE.available: "1"
backend: v0.2.0
budget: shop/web
cause: the metrics call for them, and only the rate limits hold them back
class: gpu.example.com
VOLUME_UNBINDABLE.class: local-ssd
cluster: "1.38"
configMap: kube-system/cluster-autoscaler-status
controller: v0.3.0
count: "3"
delay: 2m0s
demand: 12 pending pods of Deployment/shop/web
detail: PersistentVolumeClaim shop/data does not exist
CLAIM_UNAVAILABLE.detail: ResourceClaimTemplate ml/one-gpu does not exist
CONTROLLER_LACKS.detail: wait for volumes to detach
NOTE_TRIMMED.detail: what was learned of 300 groups
NODE_STARTING.detail: it does not advertise nvidia.com/gpu
NOT_DRAINED.detail: it still has 2 pods, such as shop/web-6d5f9-x2x7k
NO_GROUP_FITS.detail: the pod needs 60 cpu; large has 16 after DaemonSets
NO_ROOM_ELSEWHERE.detail: none that it may use has 2 cpu and 4Gi memory free
NO_TEMPLATE.detail: the provider states no allocatable cpu, and no node of it has been seen
driver: ebs.csi.aws.com
duration: 2m0s
error: connection refused
feature: InPlacePodLevelResourcesVerticalScaling
from: "4"
gang: gang ml/train
GANG_DISRUPTED_WHOLE.gang: ml/train
POD_GROUP_MISSING.gang: ml/train
POD_IN_GANG.gang: ml/train
NO_ROOM_AT_HAND.gang: ProvisioningRequest/ml/train
GANG_DOES_NOT_FIT.detail: group gpu is at its maximum of 3
REQUEST_INVALID.detail: the PodTemplate "worker" does not exist
CAPACITY_COMING.needed: "4"
GANG_DOES_NOT_FIT.needed: "4"
GANG_INCOMPLETE.needed: "4"
NO_ROOM_AT_HAND.needed: "4"
REQUEST_NOT_COUNTED.detail: the PodTemplate "worker" does not exist
REQUEST_NOT_COUNTED.workload: ProvisioningRequest/ml/train
REQUEST_SHORT.needed: "4"
REQUEST_SHORT.workload: CapacityBuffer/shop/spare
STATUS_NOT_WRITTEN.workload: ProvisioningRequest/ml/train
gate: kueue.x-k8s.io/admission
group: general
instance: i-0abc123
price: "0.0137"
PRICE_IMPLAUSIBLE.detail: is far too low for a node of its size
key: topology.kubernetes.io/zone
known: "1.37"
limit: "1"
ATTACH_LIMIT.limit: "25"
CLUSTER_LIMIT.limit: "1600"
EXPENDABLE.limit: "-10"
TOO_MANY_NODES.limit: "100000"
TOO_MANY_REPLICAS.limit: "10000"
match: spot-*
maximum: "20"
message: "out of capacity: no m6i.xlarge in eu-west-1a"
CREATION_FAILS.message: "exceeded quota: compute, requested: cpu=1, used: cpu=20, limited: cpu=20"
GROUP_ON_HOLD.message: a rollout is under way
GROUP_UNREADABLE.message: the credentials have expired
RECENTLY_FAILED.message: disruption budget shop/web allows no eviction of pod shop/web-6d5f9-x2x7k now
SCHEDULER_DISAGREES.message: "0/4 nodes are available: 4 refused by the extender"
minimum: "4"
mode: GrowOnly
needed: "6"
DEVICES_UNAVAILABLE.needed: "2"
node: general-2
nodes: "3"
offering: m7i.large/eu-west-1a/spot
offerings: m7i.large/eu-west-1a/spot and 2 other offerings
CLUSTER_UNHEALTHY.nodes: "10"
REPLACED_BY_CHEAPER.nodes: 1 node of general
WAITS_FOR_REPLACEMENT.nodes: 1 node of general
platform: linux/arm64
claim: shop/data-db-0
obstacle: its Deployment's strategy is Recreate
pod: shop/web-6d5f9-x2x7k
COULD_STRAND_POD.pod: pod shop/web-6d5f9-x2x7k
PLATFORM_UNPROVEN.pod: pod shop/web-6d5f9-x2x7k
SPREAD_COUNTS_DRAINING_NODE.pod: pod shop/web-6d5f9-x2x7k
WOULD_NARROW_ZONES.pod: pod shop/web-6d5f9-x2x7k
NO_ROOM_ELSEWHERE.pod: pod shop/web-6d5f9-x2x7k
port: 8080/TCP
priority: "-100"
provider: aws
provider_id: aws:///eu-west-1a/i-0abc123
quota: shop/compute
remedy: Lower the pod's request to 16, or add a group of larger nodes.
resource: cpu
EXTENDED_RESOURCE_BY_DRA.resource: nvidia.com/gpu
TEMPLATE_LACKS_RESOURCE.resource: nvidia.com/gpu
rule: disktype=ssd
POD_NOT_MODELLED.rule: scheduler volcano
RULE_NOT_MODELLED.rule: a composite pod group
saving: "0.50"
scheduler: volcano
selector: app=cache
since: "2026-01-05T11:57:00Z"
skew: "2"
taint: dedicated=batch:NoSchedule
FOREIGN_DRAIN.taint: ToBeDeletedByClusterAutoscaler
timeout: 5m0s
to: "7"
unready: "6"
until: "2026-01-05T12:30:00Z"
victims: large-1
volume: data
wait: 30s
source: node general-2 at 2026-01-05T11:57:00Z
TEMPLATE_LEARNED.detail: label disk=ssd, resource cpu=3920m
TRIAL_NODE.pod: pod shop/web-6d5f9-x2x7k
zone: eu-west-1a
zones: eu-west-1a, eu-west-1b
condition: KernelDeadlock=True
setting: planning.removal.budgets[0]
NODE_INTERRUPTED.detail: it has the taint aws-node-termination-handler/spot-itn
MAINTENANCE_DUE.detail: host retirement
NODE_DRIFTED.detail: its image is out of date
NODE_AGED.duration: 720h0m0s
NODES_TO_REPLACE.cause: drift
REPLACEMENT_NODES.cause: drift
workload: Deployment/shop/web
