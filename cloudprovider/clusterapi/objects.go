package clusterapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

// The types here hold the few fields that are used, in the forms of both v1beta1 and v1beta2.

const (
	kindDeployment = "MachineDeployment"
	kindSet        = "MachineSet"
	kindPool       = "MachinePool"
	kindMachine    = "Machine"
	kindCluster    = "Cluster"
)

// scalable is a MachineDeployment, a MachineSet or a MachinePool.
type scalable struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ClusterName    string   `json:"clusterName"`
		Replicas       *int     `json:"replicas"`
		ProviderIDList []string `json:"providerIDList"`
		Template       struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
			Spec machineSpec `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		Replicas int `json:"replicas"`
	} `json:"status"`
}

func (s *scalable) id() string { return s.Kind + "/" + s.Namespace + "/" + s.Name }

func (s *scalable) replicas() int { return *cmp.Or(s.Spec.Replicas, new(0)) }

type machineSpec struct {
	Version           string    `json:"version"`
	FailureDomain     string    `json:"failureDomain"`
	InfrastructureRef reference `json:"infrastructureRef"`
	Bootstrap         struct {
		ConfigRef reference `json:"configRef"`
	} `json:"bootstrap"`
	Taints []cloudprovider.Taint `json:"taints"`
}

// sameMachines tells whether a change from one spec to the other needs no rollout.
func sameMachines(a, b machineSpec) bool {
	return a.Version == b.Version && a.FailureDomain == b.FailureDomain &&
		a.InfrastructureRef.Name == b.InfrastructureRef.Name && a.Bootstrap.ConfigRef.Name == b.Bootstrap.ConfigRef.Name
}

// reference has an APIVersion in v1beta1, and an APIGroup in v1beta2.
type reference struct {
	APIVersion string `json:"apiVersion"`
	APIGroup   string `json:"apiGroup"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

type machine struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
	Status struct {
		NodeRef    reference `json:"nodeRef"`
		Deprecated struct {
			V1Beta1 struct {
				FailureMessage string `json:"failureMessage"`
			} `json:"v1beta1"`
		} `json:"deprecated"`
		FailureMessage string `json:"failureMessage"`
	} `json:"status"`
}

func (m *machine) id() string { return m.Namespace + "/" + m.Name }

func (m *machine) instance() cloudprovider.Instance {
	instance := cloudprovider.Instance{ID: m.id(), ProviderID: m.Spec.ProviderID, State: cloudprovider.InstanceCreating, Created: m.CreationTimestamp.Time}
	message := cmp.Or(m.Status.FailureMessage, m.Status.Deprecated.V1Beta1.FailureMessage)
	switch {
	case m.DeletionTimestamp != nil:
		instance.State = cloudprovider.InstanceDeleting
	case m.Status.NodeRef.Name != "":
		instance.State = cloudprovider.InstanceRunning
	// From 1.11 on no Machine gets the phase Failed, so the message alone has to do.
	case message != "":
		instance.Failure = errors.New(message)
	}
	return instance
}

type cluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Paused   bool `json:"paused"`
		Topology struct {
			Workers struct {
				MachineDeployments []topologyEntry `json:"machineDeployments"`
				MachinePools       []topologyEntry `json:"machinePools"`
			} `json:"workers"`
		} `json:"topology"`
	} `json:"spec"`
}

type topologyEntry struct {
	Name     string `json:"name"`
	Replicas *int   `json:"replicas"`
}

// infrastructure is a provider's machine template or machine pool.
type infrastructure struct {
	Status struct {
		Capacity map[string]json.RawMessage `json:"capacity"`
		NodeInfo struct {
			Architecture    string `json:"architecture"`
			OperatingSystem string `json:"operatingSystem"`
		} `json:"nodeInfo"`
	} `json:"status"`
}

func decode[T any](object *unstructured.Unstructured) (*T, error) {
	// They are most of an object's size.
	object.SetManagedFields(nil)
	encoded, err := object.MarshalJSON()
	decoded := new(T)
	if err == nil {
		err = json.Unmarshal(encoded, decoded)
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s/%s: %w", object.GetKind(), object.GetNamespace(), object.GetName(), err)
	}
	return decoded, nil
}
