package scaler

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/forecast"
)

// keeper holds a T for each scaler or HPA, from one look at it to the next. The zero value is ready.
// An object is looked at by one worker at a time.
type keeper[T any] struct{ byName sync.Map }

type kept[T any] struct {
	uid      types.UID
	workload forecast.Target
	value    T
}

// withdrawal takes an object's entry for a workload off the board.
type withdrawal func(workload forecast.Target, name string)

// of starts afresh for an object that was created again or points at another workload.
func (k *keeper[T]) of(object client.Object, workload forecast.Target, withdraw withdrawal) *T {
	name := client.ObjectKeyFromObject(object)
	stored, _ := k.byName.Load(name)
	known, found := stored.(*kept[T])
	if !found || known.uid != object.GetUID() || known.workload != workload {
		k.forget(name, withdraw)
		known = &kept[T]{uid: object.GetUID(), workload: workload}
		k.byName.Store(name, known)
	}
	return &known.value
}

func (k *keeper[T]) forget(name types.NamespacedName, withdraw withdrawal) {
	if known, found := k.byName.LoadAndDelete(name); found {
		withdraw(known.(*kept[T]).workload, name.Name)
	}
}
