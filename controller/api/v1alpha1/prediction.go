package v1alpha1

import "k8s.io/apimachinery/pkg/util/intstr"

// Prediction raises capacity ahead of a daily or weekly pattern. It never lowers any, and does nothing unless one of its
// methods has lately predicted the demand better than "the same as now".
type Prediction struct {
	// What is raised. Nodes, the default, orders nodes ahead and leaves the count to the metrics.
	// Replicas also raises the minimum, one pod start ahead.
	// +optional
	Mode PredictionMode `json:"mode,omitempty"`
	// The IANA time zone whose clocks the load follows, such as Europe/Paris. The default is UTC.
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule="self != 'Local' && !self.contains(':') && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0",message="must be an IANA time zone such as Europe/Paris"
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
	// The most that is added to what the present demand or the minimum calls for: a count such as 10, or a share such as 50%.
	// The default is 100% or 4, whichever is more. With 0 the methods are judged and nothing is raised.
	// +kubebuilder:validation:XIntOrString
	// +kubebuilder:validation:MaxLength=7
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 999999 : self.matches('^[0-9]{1,6}%?$')",message="must be a count such as 10 or a percentage such as 50%"
	// +optional
	MaxRise *intstr.IntOrString `json:"maxRise,omitempty"`
	// Earlier demand, as `plimsoll seed` prints it. It stands in for the times that the scaler has not recorded.
	// +kubebuilder:validation:MaxLength=32768
	// +optional
	Seed string `json:"seed,omitempty"`
}

// PredictionMode says what a prediction raises.
//
// +kubebuilder:validation:Enum=Nodes;Replicas
type PredictionMode string

// The modes of prediction.
const (
	PredictNodes    PredictionMode = "Nodes"
	PredictReplicas PredictionMode = "Replicas"
)
