package trim

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/nodedeclaredfeatures/features"
	"sigs.k8s.io/randfill"

	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/drainrule"
)

// classified sorts the fields of pods and nodes into those that are read and those that no decision depends on.
// When k8s.io/api gains one, find out whether the scheduler reads it before adding it here.
var classified = map[string]struct{ read, dropped string }{
	"Pod": {"Spec Status", ""},
	"PodSpec": {
		`Volumes InitContainers Containers ActiveDeadlineSeconds NodeSelector NodeName HostNetwork HostUsers Affinity SchedulerName
		Tolerations PriorityClassName Priority RuntimeClassName PreemptionPolicy Overhead TopologySpreadConstraints
		SchedulingGates ResourceClaims Resources SchedulingGroup RestartPolicy`,
		`EphemeralContainers TerminationGracePeriodSeconds DNSPolicy ServiceAccountName DeprecatedServiceAccount
		AutomountServiceAccountToken HostPID HostIPC ShareProcessNamespace SecurityContext ImagePullSecrets Hostname Subdomain
		HostAliases DNSConfig ReadinessGates EnableServiceLinks SetHostnameAsFQDN OS HostnameOverride EvictionResponders`,
	},
	"Container": {
		"Name Ports Resources RestartPolicy RestartPolicyRules VolumeMounts",
		`Image Command Args WorkingDir EnvFrom Env ResizePolicy VolumeDevices LivenessProbe ReadinessProbe StartupProbe Lifecycle
		TerminationMessagePath TerminationMessagePolicy ImagePullPolicy SecurityContext Stdin StdinOnce TTY`,
	},
	"ContainerPort":        {"HostPort Protocol HostIP", "Name ContainerPort"},
	"ContainerRestartRule": {"Action", "ExitCodes"},
	"VolumeMount":          {"BindMountOptions", "Name ReadOnly RecursiveReadOnly MountPath SubPath MountPropagation SubPathExpr"},
	"ResourceRequirements": {"Limits Requests Claims", ""},
	"ResourceClaim":        {"Name Request", ""},
	"PodResourceClaim":     {"Name ResourceClaimName ResourceClaimTemplateName", ""},
	"PodSchedulingGate":    {"Name", ""},
	"PodSchedulingGroup":   {"PodGroupName", ""},
	"Toleration":           {"Key Operator Value Effect TolerationSeconds", ""},
	"TopologySpreadConstraint": {
		"MaxSkew TopologyKey WhenUnsatisfiable LabelSelector MinDomains NodeAffinityPolicy NodeTaintsPolicy MatchLabelKeys", "",
	},

	"Affinity":                {"NodeAffinity PodAffinity PodAntiAffinity", ""},
	"NodeAffinity":            {requiredAndPreferred, ""},
	"PodAffinity":             {requiredAndPreferred, ""},
	"PodAntiAffinity":         {requiredAndPreferred, ""},
	"NodeSelector":            {"NodeSelectorTerms", ""},
	"NodeSelectorTerm":        {"MatchExpressions MatchFields", ""},
	"NodeSelectorRequirement": {"Key Operator Values", ""},
	"PreferredSchedulingTerm": {"Weight Preference", ""},
	"PodAffinityTerm":         {"LabelSelector Namespaces TopologyKey NamespaceSelector MatchLabelKeys MismatchLabelKeys", ""},
	"WeightedPodAffinityTerm": {"Weight PodAffinityTerm", ""},

	"Volume": {"Name VolumeSource", ""},
	"VolumeSource": {
		`HostPath EmptyDir GCEPersistentDisk AWSElasticBlockStore ISCSI PersistentVolumeClaim RBD Cinder AzureFile VsphereVolume
		AzureDisk PortworxVolume CSI Ephemeral FC`,
		`GitRepo Secret NFS Glusterfs FlexVolume CephFS Flocker DownwardAPI ConfigMap Quobyte PhotonPersistentDisk Projected
		ScaleIO StorageOS Image`,
	},
	"HostPathVolumeSource":              {"", "Path Type"},
	"FCVolumeSource":                    {"", "TargetWWNs Lun FSType ReadOnly WWIDs"},
	"EmptyDirVolumeSource":              {"Medium", "SizeLimit Mode"},
	"PersistentVolumeClaimVolumeSource": {"ClaimName ReadOnly", ""},
	"GCEPersistentDiskVolumeSource":     {"PDName FSType Partition ReadOnly", ""},
	"AWSElasticBlockStoreVolumeSource":  {"VolumeID FSType Partition ReadOnly", ""},
	"AzureDiskVolumeSource":             {"DiskName DataDiskURI CachingMode FSType ReadOnly Kind", ""},
	"VsphereVirtualDiskVolumeSource":    {"VolumePath FSType StoragePolicyName StoragePolicyID", ""},
	"PortworxVolumeSource":              {"VolumeID FSType ReadOnly", ""},
	"AzureFileVolumeSource":             {"ShareName", "SecretName ReadOnly"},
	"CinderVolumeSource":                {"VolumeID", "FSType ReadOnly SecretRef"},
	"RBDVolumeSource":                   {"CephMonitors RBDImage RBDPool ReadOnly", "FSType RadosUser Keyring SecretRef"},
	"CSIVolumeSource":                   {"Driver", "ReadOnly FSType VolumeAttributes NodePublishSecretRef"},
	"ISCSIVolumeSource": {
		"IQN ReadOnly", "TargetPortal Lun ISCSIInterface FSType Portals DiscoveryCHAPAuth SessionCHAPAuth SecretRef InitiatorName",
	},
	"EphemeralVolumeSource":         {"VolumeClaimTemplate", ""},
	"PersistentVolumeClaimTemplate": {"Spec", ""},
	"PersistentVolumeClaimSpec": {
		"AccessModes Selector Resources VolumeName StorageClassName VolumeMode VolumeAttributesClassName", "DataSource DataSourceRef",
	},
	"VolumeResourceRequirements": {"Limits Requests", ""},

	"PodStatus": {
		"Phase Conditions NominatedNodeName StartTime InitContainerStatuses ContainerStatuses ResourceClaimStatuses AllocatedResources Resources",
		// A pod with NodeAllocatableResourceClaimStatuses is reported as not modelled.
		`ObservedGeneration Message Reason HostIP HostIPs PodIP PodIPs QOSClass EphemeralContainerStatuses Resize
		ExtendedResourceClaimStatus NodeAllocatableResourceClaimStatuses VolumeHealth`,
	},
	"PodCondition":           {"Type Status LastTransitionTime Reason Message", "ObservedGeneration LastProbeTime"},
	"PodResourceClaimStatus": {"Name ResourceClaimName", ""},
	"ContainerStatus": {
		"Name AllocatedResources Resources",
		"State LastTerminationState Ready RestartCount Image ImageID ContainerID Started VolumeMounts User AllocatedResourcesStatus StopSignal",
	},

	"Node":     {"Spec Status", ""},
	"NodeSpec": {"ProviderID Unschedulable Taints", "PodCIDR PodCIDRs ConfigSource DoNotUseExternalID PodPreemptionPolicy"},
	"NodeStatus": {
		"Allocatable Conditions DeclaredFeatures",
		"Capacity Phase Addresses DaemonEndpoints NodeInfo Images VolumesInUse VolumesAttached Config RuntimeHandlers Features",
	},
	"Taint":         {"Key Value Effect TimeAdded", ""},
	"NodeCondition": {"Type Status LastTransitionTime", "LastHeartbeatTime Reason Message"},
}

const requiredAndPreferred = "RequiredDuringSchedulingIgnoredDuringExecution PreferredDuringSchedulingIgnoredDuringExecution"

var corePackage = reflect.TypeFor[corev1.Pod]().PkgPath()

func TestEveryPodAndNodeFieldIsClassified(t *testing.T) {
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		for typ.Kind() == reflect.Pointer || typ.Kind() == reflect.Slice {
			typ = typ.Elem()
		}
		if typ.Kind() != reflect.Struct || typ.PkgPath() != corePackage {
			return
		}
		for field := range typ.Fields() {
			switch entry := classified[typ.Name()]; {
			case field.Name == "TypeMeta" || field.Name == "ObjectMeta":
			case slices.Contains(strings.Fields(entry.read), field.Name):
				walk(field.Type)
			case !slices.Contains(strings.Fields(entry.dropped), field.Name):
				t.Errorf("%s.%s is not classified", typ.Name(), field.Name)
			}
		}
	}
	walk(reflect.TypeFor[corev1.Pod]())
	walk(reflect.TypeFor[corev1.Node]())
}

func TestEveryDeclaredFeatureIsClassified(t *testing.T) {
	// keepFeatureNeeds and trimSpec keep what these infer from. A new one may read a field that is dropped.
	const known = 9
	if len(features.AllFeatures) != known {
		t.Errorf("component-helpers has %d declared features, and %d have been checked", len(features.AllFeatures), known)
	}
}

func randomObjects(seed int64) (*corev1.Pod, *corev1.Node) {
	pod, node := &corev1.Pod{}, &corev1.Node{}
	filler := randfill.NewWithSeed(seed).NilChance(0.4).NumElements(1, 2).Funcs(
		func(c *corev1.PodConditionType, r randfill.Continue) {
			*c = []corev1.PodConditionType{corev1.PodReady, corev1.PodScheduled, corev1.PodResizePending}[r.Intn(3)]
		},
		func(c *corev1.NodeConditionType, _ randfill.Continue) { *c = corev1.NodeReady },
		func(*metav1.FieldsV1, randfill.Continue) {},
	)
	filler.Fill(pod)
	filler.Fill(node)
	return pod, node
}

func TestDroppedFieldsNeverSurvive(t *testing.T) {
	for seed := range int64(100) {
		pod, node := randomObjects(seed)
		requireDropped(t, reflect.ValueOf(Object(pod)))
		requireDropped(t, reflect.ValueOf(Object(node)))
	}
}

func requireDropped(t *testing.T, value reflect.Value) {
	t.Helper()
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Slice:
		for i := range value.Len() {
			requireDropped(t, value.Index(i))
		}
	case reflect.Struct:
		if value.Type().PkgPath() != corePackage {
			return
		}
		dropped := strings.Fields(classified[value.Type().Name()].dropped)
		for field, content := range value.Fields() {
			if slices.Contains(dropped, field.Name) && !content.IsZero() {
				t.Fatalf("%s.%s survived", value.Type().Name(), field.Name)
			}
			requireDropped(t, content)
		}
	default:
	}
}

func TestTrimmingTwiceOrPackingChangesNothing(t *testing.T) {
	packer := NewPacker()
	for seed := range int64(100) {
		pod, node := randomObjects(seed)
		before, once := pod.DeepCopy(), Object(pod)
		if !equality.Semantic.DeepEqual(once, Object(once)) || !equality.Semantic.DeepEqual(Object(node), Object(Object(node))) {
			t.Fatalf("seed %d: a second trim made a difference", seed)
		}
		for range 2 {
			if unpacked := packer.Object(pod).(*PackedPod).Unpack(&corev1.Pod{}); encode(once) != encode(unpacked) {
				t.Fatalf("seed %d: packing made a difference", seed)
			}
		}
		if !equality.Semantic.DeepEqual(before, pod) {
			t.Fatalf("seed %d: trimming changed its input", seed)
		}
	}
}

func TestTrimmingKeepsEveryVolumeThatForbidsASurge(t *testing.T) {
	for field := range reflect.TypeFor[corev1.VolumeSource]().Fields() {
		spec := corev1.PodSpec{Volumes: []corev1.Volume{{Name: "data"}}}
		reflect.ValueOf(&spec.Volumes[0].VolumeSource).Elem().FieldByIndex(field.Index).Set(reflect.New(field.Type.Elem()))
		if whole, trimmed := drainrule.CopyObstacle(&spec), drainrule.CopyObstacle(new(trimSpec(&spec))); whole != trimmed {
			t.Errorf("%s: the controller finds %q, and the backend %q", field.Name, whole, trimmed)
		}
	}
}
