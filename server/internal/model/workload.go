package model

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Workload is an owner of replicas.
type Workload struct {
	Key string
	// Wire is nil while only pods name the workload.
	Wire *plimsollv1.Workload
	// template saves templateOf a look-up.
	template *Class
	// admitted holds Wire's admitted requests, or is nil.
	admitted *Need
	// Existing counts the pods that are not terminating, and Pending those of them with no node.
	Existing, Pending int
	pods              int
	// ending are the terminating pods that have a node.
	ending map[*Pod]struct{}
	// ceiling is the most replicas that Wire could call for, and short is set while fewer exist.
	ceiling int
	short   bool
}

// Terminating counts the pods that are on their way out.
func (w *Workload) Terminating() int { return w.pods - w.Existing }

// Ending yields those of them that hold room on a node, in no order.
func (w *Workload) Ending() iter.Seq[*Pod] { return maps.Keys(w.ending) }

// IsDaemonSet reports whether the workload wants a pod on each node instead of a count.
func (w *Workload) IsDaemonSet() bool { return strings.HasPrefix(w.Key, "DaemonSet/") }

// IsJob reports whether the workload, which may be nil, is a Job.
func (w *Workload) IsJob() bool { return w != nil && strings.HasPrefix(w.Key, "Job/") }

// templateOf returns the class of the workload's template, or nil.
func (m *Model) templateOf(w *Workload) *Class {
	if w == nil {
		return nil
	}
	if w.template == nil || w.template.removed {
		w.template = m.classes[w.Wire.GetTemplateClassId()]
	}
	return w.template
}

func (m *Model) countReplica(pod *Pod, change int) {
	w := pod.Workload
	if !pod.Daemon() && (w == nil || !replicated(w.Key)) {
		m.DemandDigest += uint64(change) * pod.Digest
	}
	if !pod.Terminating && !pod.Daemon() {
		m.load += int64(change) * pod.Need.size
	}
	if w == nil {
		return
	}
	w.pods += change
	switch {
	case !pod.Terminating:
		w.Existing += change
		if !pod.bound {
			w.Pending += change
		}
	case change < 0:
		delete(w.ending, pod)
	case pod.bound:
		w.ending = withEntry(w.ending, pod, struct{}{})
	}
	m.noteShortfall(w)
}

// replicated reports whether a workload's pods come and go only with its count and its template.
func replicated(key string) bool {
	return strings.HasPrefix(key, "Deployment/") || strings.HasPrefix(key, "StatefulSet/") || strings.HasPrefix(key, "ReplicaSet/")
}

func (m *Model) noteShortfall(w *Workload) {
	if short := w.ceiling > w.Existing; short != w.short {
		if w.short = short; short {
			m.short[w] = struct{}{}
		} else {
			delete(m.short, w)
		}
	}
}

// MayGrow returns the workloads for which something could call for more replicas than exist, ordered by key.
func (m *Model) MayGrow() []*Workload {
	short := slices.Collect(maps.Keys(m.short))
	SortWorkloads(short)
	return short
}

// Workload returns a workload that has been sent, or nil.
func (m *Model) Workload(key string) *Workload {
	if w := m.workloads[key]; w != nil && w.Wire != nil {
		return w
	}
	return nil
}

// Workloads yields the workloads, in no order. Some may have no Wire.
func (m *Model) Workloads() iter.Seq[*Workload] { return maps.Values(m.workloads) }

// SortWorkloads orders workloads by key.
func SortWorkloads(list []*Workload) {
	slices.SortFunc(list, func(a, b *Workload) int { return cmp.Compare(a.Key, b.Key) })
}

// Daemons returns the classes of the DaemonSets' pods, ordered by DaemonSet.
func (m *Model) Daemons() []*Class {
	var sets []*Workload
	for _, w := range m.workloads {
		if w.IsDaemonSet() && m.classes[w.Wire.GetClassId()] != nil {
			sets = append(sets, w)
		}
	}
	SortWorkloads(sets)
	classes := make([]*Class, len(sets))
	for i, w := range sets {
		classes[i] = m.classes[w.Wire.GetClassId()]
	}
	return classes
}

func (m *Model) setWorkload(wire *plimsollv1.Workload) error {
	if strings.Count(wire.GetKey(), "/") != 2 {
		return fmt.Errorf("key: %q is not Kind/namespace/name", wire.GetKey())
	}
	if id := wire.GetClassId(); id != "" && m.classes[id] == nil {
		return fmt.Errorf("class_id: no class %q has been sent", id)
	}
	if id := wire.GetTemplateClassId(); id != "" && m.classes[id] == nil {
		return fmt.Errorf("template_class_id: no class %q has been sent", id)
	}
	if wire.GetSpecifiedReplicas() < 0 {
		return fmt.Errorf("specified_replicas: %d is negative", wire.GetSpecifiedReplicas())
	}
	if err := m.checkRequest(wire.GetCapacityRequest()); err != nil {
		return err
	}
	var admitted *Need
	if len(wire.GetAdmittedRequests()) > 0 {
		amounts, err := m.ParseAmounts(wire.GetAdmittedRequests())
		if err != nil {
			return fmt.Errorf("admitted_requests: %w", err)
		}
		admitted = m.newNeed(m.anywhere, m.Requests(amounts), "")
	}
	w := m.workloadNamed(wire.GetKey())
	w.admitted = admitted
	m.changeWorkload(w, wire)
	return nil
}

func (m *Model) changeWorkload(w *Workload, wire *plimsollv1.Workload) {
	if w == nil {
		return
	}
	if w.IsDaemonSet() {
		m.DaemonsVersion++
	}
	m.DemandDigest += demandDigest(wire) - demandDigest(w.Wire)
	w.Wire, w.template, w.ceiling = wire, nil, int(max(wire.GetSpecifiedReplicas(), wire.GetForecastReplicas()))
	if wire.GetHeadroom() != nil || wire.GetNextRise() != nil || len(wire.GetPredictedRises()) > 0 {
		w.ceiling = math.MaxInt
	}
	m.noteShortfall(w)
	m.fileRequest(w)
	m.forgetWorkloadIfUnused(w)
}

// Load is what all pods but daemons request, in cores, with memory at the ratio of a common node. Moving pods does not change it.
func (m *Model) Load() float64 { return float64(m.load) / 1000 }

// Digest changes with what the workload, which may be nil, asks for.
func (w *Workload) Digest() uint64 {
	if w == nil {
		return 0
	}
	return demandDigest(w.Wire)
}

func demandDigest(w *plimsollv1.Workload) uint64 {
	if w == nil {
		return 0
	}
	text := []byte(w.GetKey() + " " + w.GetTemplateClassId())
	headroom := w.GetHeadroom()
	for _, count := range [...]int32{w.GetSpecifiedReplicas(), w.GetForecastReplicas(), headroom.GetReplicas(), headroom.GetPercent(), w.GetNextRise().GetReplicas()} {
		text = strconv.AppendInt(append(text, ' '), int64(count), 10)
	}
	for _, rise := range w.GetPredictedRises() {
		text = strconv.AppendInt(append(text, ' '), int64(rise.GetReplicas()), 10)
	}
	if request := w.GetCapacityRequest(); request != nil {
		text, _ = proto.MarshalOptions{Deterministic: true}.MarshalAppend(text, request) // A digest can do without what fails to encode.
	}
	return xxhash.Sum64(text)
}

func (m *Model) workloadNamed(key string) *Workload {
	w := m.workloads[key]
	if w == nil {
		w = &Workload{Key: key}
		m.workloads[key] = w
	}
	return w
}

func (m *Model) forgetWorkloadIfUnused(w *Workload) {
	if w != nil && w.Wire == nil && w.pods == 0 {
		delete(m.workloads, w.Key)
	}
}
