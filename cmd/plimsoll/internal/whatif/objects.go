package whatif

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	schedulingv1beta1 "k8s.io/api/scheduling/v1beta1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/capacity"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/podgroup"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
)

type object interface {
	runtime.Object
	metav1.Object
}

// keyOf is "Kind/namespace/name", which for a workload is its key in the API.
func keyOf(o object) string {
	return o.GetObjectKind().GroupVersionKind().Kind + "/" + o.GetNamespace() + "/" + o.GetName()
}

var clusterScoped = []string{
	"CSIDriver", "CSINode", "DeviceClass", "Namespace", "Node", "PersistentVolume", "PriorityClass",
	"ResourceSlice", "RuntimeClass", "StorageClass", "VolumeAttachment",
}

// endlessQuantity matches text such as "1e-999999999", which takes Kubernetes' parser minutes.
var endlessQuantity = regexp.MustCompile(`[":]\s*[-+]?[\d.]+[eE]-\d{4,}\s*["},]`)

// longExponent is far quicker to look for, since it starts with a literal.
var longExponent = regexp.MustCompile(`-\d{4,}\s*["},]`)

func hasEndlessQuantity(data []byte) bool {
	return longExponent.Match(data) && endlessQuantity.Match(data)
}

func decodeStored(data []byte, o object) error {
	if hasEndlessQuantity(data) {
		return errors.New("a quantity has an absurd exponent")
	}
	return json.Unmarshal(data, o)
}

func (in *input) readList(d document.Document, key string, list envelope) error {
	items, err := d.List(key)
	if err != nil {
		return err
	}
	// The API server's own lists, such as a PodList, leave their items' kind out.
	var implied envelope
	if kind := strings.TrimSuffix(list.Kind, "List"); kind != "" {
		implied = envelope{APIVersion: list.APIVersion, Kind: kind}
	}
	return in.readAll(items, implied)
}

func (in *input) readObject(d document.Document, data []byte, head envelope) error {
	if head.Kind == "HorizontalPodAutoscaler" || head.Kind == "WorkloadScaler" {
		return in.readScaler(d, data)
	}
	kind := schema.FromAPIVersionAndKind(head.APIVersion, head.Kind)
	if podgroup.Holds(kind) && kind.GroupVersion() != schedulingv1beta1.SchemeGroupVersion {
		return in.readAlphaGroups(d, data, kind)
	}
	d, data = relinked(d, data)
	o, err := newObject(kind)
	switch {
	case err != nil:
		return fmt.Errorf("line %d: %w", d.Line, err)
	case o == nil && scheme.Scheme.Recognizes(kind):
		in.passOver(kind)
		return nil
	case o == nil:
		if err := in.readCustom(data, kind); err != nil {
			return fmt.Errorf("line %d: the %s %w", d.Line, head.Kind, err)
		}
		return nil
	}
	// What a cluster stored may have fields newer than ours. In a manifest, an unknown key is a misspelt one.
	if head.Metadata.UID == "" && !hasEndlessQuantity(data) {
		err = d.Decode(o)
	} else if err = decodeStored(data, o); err != nil {
		err = fmt.Errorf("line %d: %s: %w", d.Line, head.Kind, err)
	}
	if err != nil {
		return err
	}
	o.GetObjectKind().SetGroupVersionKind(kind)
	if err := in.keep(o); err != nil {
		return fmt.Errorf("line %d: the %s %w", d.Line, head.Kind, err)
	}
	return nil
}

// newObject returns nil for a kind on which no plan depends.
func newObject(kind schema.GroupVersionKind) (object, error) {
	if kind.Version == "" {
		return nil, fmt.Errorf(`the %s has no valid "apiVersion"`, kind.Kind)
	}
	if o, asksForRoom := capacity.New(kind).(object); asksForRoom {
		return o, nil
	}
	made, err := scheme.Scheme.New(kind)
	if err != nil {
		return nil, misspeltKind(kind)
	}
	if _, cron := made.(*batchv1.CronJob); !cron && trim.Object(made) == nil {
		return nil, nil
	}
	o, _ := made.(object)
	return o, nil
}

// misspeltKind returns nil for what may be a custom resource, or a kind newer than ours.
func misspeltKind(kind schema.GroupVersionKind) error {
	known := slices.Sorted(maps.Keys(scheme.Scheme.KnownTypes(kind.GroupVersion())))
	if nearest := document.Nearest(kind.Kind, known); nearest != "" {
		return fmt.Errorf("%s has no kind %q; did you mean %q?", kind.GroupVersion(), kind.Kind, nearest)
	}
	if len(known) > 0 || !strings.Contains(kind.Group, ".") {
		return fmt.Errorf("%s has no kind %q; check the apiVersion", kind.GroupVersion(), kind.Kind)
	}
	return nil
}

func (in *input) keep(o object) error {
	if o.GetName() == "" {
		if o.GetGenerateName() == "" {
			return errors.New("has no metadata.name")
		}
		o.SetName(fmt.Sprint(o.GetGenerateName(), in.documents))
	}
	if slices.Contains(clusterScoped, o.GetObjectKind().GroupVersionKind().Kind) {
		o.SetNamespace("")
	} else {
		o.SetNamespace(cmp.Or(o.GetNamespace(), in.namespace))
	}
	if cron, isCron := o.(*batchv1.CronJob); isCron {
		if o = in.runOf(cron); o == nil {
			return nil
		}
	}
	if err := checkWorkload(o); err != nil {
		return err
	}
	if job, isJob := o.(*batchv1.Job); isJob {
		in.keepGangOf(job)
	}
	in.noteUnserved(o)
	in.objects = append(in.objects, o)
	return nil
}

// runOf returns one run of a CronJob that is to be added. The runs of one that exists are its Jobs.
func (in *input) runOf(cron *batchv1.CronJob) object {
	if cron.UID != "" || (cron.Spec.Suspend != nil && *cron.Spec.Suspend) {
		return nil
	}
	in.note("CronJob %s/%s counts as one run.", cron.Namespace, cron.Name)
	job := &batchv1.Job{ObjectMeta: cron.ObjectMeta, Spec: cron.Spec.JobTemplate.Spec}
	job.SetGroupVersionKind(batchv1.SchemeGroupVersion.WithKind("Job"))
	return job
}

func (in *input) passOver(kind schema.GroupVersionKind) {
	if in.passedOver == nil {
		in.passedOver = map[string]int{}
	}
	in.passedOver[kind.Kind+" ("+kind.GroupVersion().String()+")"]++
}

func (in *input) notePassedOver() {
	var kinds []string
	for _, kind := range slices.Sorted(maps.Keys(in.passedOver)) {
		kinds = append(kinds, fmt.Sprint(in.passedOver[kind], " ", kind))
	}
	if len(kinds) > 0 {
		in.note("Not counted: %s.", strings.Join(kinds, ", "))
	}
}
