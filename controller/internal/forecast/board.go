// Package forecast carries what the scalers know about workloads to the watch that feeds Sync.
package forecast

import (
	"sync"

	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Target is a scaled workload.
type Target struct {
	schema.GroupKind
	types.NamespacedName
}

// Entry is a scaler's or an HPA's view of its target.
type Entry struct {
	// Workload has the specified and forecast counts, headroom, next rise and scaler. The watch adds the rest.
	Workload *plimsollv1.Workload
	// Selector is that of the target's /scale. It finds the pods of kinds that the watch does not know.
	Selector string
}

// postings are the entries for one target.
type postings struct{ scaler, foreign Entry }

// inForce prefers the scaler's, which tells of its conflict with the HPA.
func (p postings) inForce() Entry {
	if p.scaler.Workload != nil {
		return p.scaler
	}
	return p.foreign
}

// Board holds the latest entry of each target. It is safe for concurrent use, and its zero value is ready.
type Board struct {
	mu       sync.Mutex
	entries  map[Target]postings
	onChange func(Target)
}

// OnChange names the function to call after a target's entry has changed. It must not block.
func (b *Board) OnChange(notify func(Target)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.onChange = notify
}

// Set replaces a scaler's entry for a target. The zero Entry removes it.
func (b *Board) Set(target Target, entry Entry) {
	b.change(target, func(p *postings) { p.scaler = entry })
}

// SetForeign replaces or removes the entry of an HPA that no scaler owns. Of several on one target the first stays.
func (b *Board) SetForeign(target Target, hpa string, entry Entry) {
	b.change(target, func(p *postings) {
		if p.foreign.Workload == nil || p.foreign.Workload.GetScaler().GetName() == hpa {
			p.foreign = entry
		}
	})
}

func (b *Board) change(target Target, edit func(*postings)) {
	b.mu.Lock()
	posted, notify := b.entries[target], b.onChange
	old := posted.inForce()
	edit(&posted)
	entry := posted.inForce()
	if b.entries == nil {
		b.entries = map[Target]postings{}
	}
	if entry.Workload == nil {
		delete(b.entries, target)
	} else {
		b.entries[target] = posted
	}
	b.mu.Unlock()
	if notify != nil && (old.Selector != entry.Selector || !proto.Equal(old.Workload, entry.Workload)) {
		notify(target)
	}
}

// Get returns a target's entry, if it has one.
func (b *Board) Get(target Target) (Entry, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	posted, found := b.entries[target]
	return posted.inForce(), found
}
