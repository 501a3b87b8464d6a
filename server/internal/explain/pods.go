package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/placement"
)

// namedPods is how many pods of one entry a report names, unless it is a full one.
const namedPods = 100

// namedOrigins is how many groups or offerings are named for the nodes that some pods wait for.
const namedOrigins = 4

func (p *Pass) waiting(include func(*placement.Batch) bool, full bool) (entries []*plimsollv1.WaitingPods) {
	for _, b := range p.Demand.All() {
		if include(b) {
			entries = append(entries, p.batchReport(b, "")...)
		}
	}
	for i := 0; i < len(entries) && !full; i++ {
		entries[i].Pods = entries[i].Pods[:min(len(entries[i].Pods), namedPods)]
	}
	return entries
}

// batchReport splits a batch by prospect. Its pods are alike, so which has which is by the order of their keys.
// With a subject, it returns only the entry of that pod.
func (p *Pass) batchReport(b *placement.Batch, subject string) (entries []*plimsollv1.WaitingPods) {
	var keys []string
	if b.Kind == placement.Pending {
		for _, pod := range b.Pods {
			keys = append(keys, pod.Key)
		}
		slices.Sort(keys)
	}
	fits := b.OnRealNodes()
	for i, count := range [...]int{fits, b.Placed - fits, b.Left()} {
		share := keys[:min(count, len(keys))]
		keys = keys[len(share):]
		if count == 0 || (subject != "" && !slices.Contains(share, subject)) {
			continue
		}
		entry := &plimsollv1.WaitingPods{
			Kind: b.Kind, Namespace: b.Class().Object.Namespace, Workload: b.WorkloadKey(), Count: wire.Int32(count),
			Pods: share, Prospect: prospectsInOrder[i],
		}
		if subject != "" {
			entry.Pods = []string{subject}
		}
		if b.Kind == placement.Pending && b.Since.Unix() > 0 {
			entry.SinceTime = timestamppb.New(b.Since)
		}
		p.explainProspect(entry, b)
		entries = append(entries, entry)
	}
	return entries
}

var prospectsInOrder = [...]plimsollv1.Prospect{
	plimsollv1.Prospect_PROSPECT_FITS, plimsollv1.Prospect_PROSPECT_NODE_COMING, plimsollv1.Prospect_PROSPECT_BLOCKED,
}

func (p *Pass) explainProspect(entry *plimsollv1.WaitingPods, b *placement.Batch) {
	var nodes, origins []string
	var first string
	for _, l := range b.Landings {
		if l.Node.Wire != nil {
			nodes = append(nodes, l.Node.Name)
		} else if len(origins) <= namedOrigins && !slices.Contains(origins, l.Node.Origin()) {
			origins, first = append(origins, l.Node.Origin()), min(cmp.Or(first, l.Node.GroupID), l.Node.GroupID)
		}
	}
	slices.Sort(origins)
	if len(origins) > namedOrigins {
		origins[namedOrigins] = "another"
	}
	switch {
	case b.Blocker != nil:
		entry.Reason = b.Blocker
	case entry.GetProspect() == plimsollv1.Prospect_PROSPECT_BLOCKED && b.Deferred:
		entry.Prospect, entry.Reason = plimsollv1.Prospect_PROSPECT_NODE_COMING, reason.AwaitsLanding.With()
	case b.Nominated != nil && !b.Hinted:
		entry.Reason = reason.Nominated.With("node", b.Nominated.Name)
	case entry.GetProspect() == plimsollv1.Prospect_PROSPECT_BLOCKED && b.Trial != "":
		entry.Prospect, entry.Reason = plimsollv1.Prospect_PROSPECT_NODE_COMING, reason.AwaitsTrialNode.With("group", b.Trial)
	case entry.GetProspect() == plimsollv1.Prospect_PROSPECT_FITS && b.Predecessor != nil:
		entry.Reason = reason.AwaitsPredecessor.With("pod", b.Predecessor.Key, "node", b.Predecessor.Node.Name)
	case entry.GetProspect() == plimsollv1.Prospect_PROSPECT_FITS:
		entry.Reason = reason.FitsExistingNode.With("node", nodes[0])
	case entry.GetProspect() == plimsollv1.Prospect_PROSPECT_NODE_COMING:
		entry.Reason = reason.NodeOnItsWay.With("group", strings.Join(origins, " or "), "timeout", p.Inventory.Group(first).Waits.Provision.String())
	default:
		entry.Reason, entry.Groups = p.blockages[b].reason, p.blockages[b].groups
	}
}

func (p *Pass) reportPod(report *plimsollv1.Report, key string) error {
	pod := p.Model.Pod(key)
	if pod == nil || (pod.Node == nil && pod.Terminating) {
		return fmt.Errorf("pod %q: %w", key, ErrUnknownSubject)
	}
	if pod.Node != nil {
		report.BoundPod = &plimsollv1.BoundPod{Key: key, NodeName: pod.Node.Name, Reason: p.Disruption.Evictability(pod)}
		if pod.Node.Wire == nil {
			return nil
		}
		return p.reportNode(report, pod.Node.Name)
	}
	for _, b := range p.Demand.All() {
		if b.Kind == placement.Pending && slices.Contains(b.Pods, pod) {
			report.Waiting = p.batchReport(b, key)
		}
	}
	entry := report.GetWaiting()[0]
	var roomiest []float64
	for i, refusal := range p.Model.Verdicts(pod) {
		name, room := p.Model.Nodes()[i].Name, placement.FreeShare(p.Model.Nodes()[i], pod.Need)
		at := slices.IndexFunc(entry.GetRefusals(), func(known *plimsollv1.NodeRefusal) bool { return known.GetReason().GetCode() == refusal.GetCode() })
		switch {
		case refusal == nil:
			entry.FittingNodes = append(entry.FittingNodes, name)
		case at < 0:
			entry.Refusals = append(entry.Refusals, &plimsollv1.NodeRefusal{Reason: refusal, Nodes: []string{name}})
			roomiest = append(roomiest, room)
		default:
			entry.Refusals[at].Nodes = append(entry.Refusals[at].Nodes, name)
			if room > roomiest[at] {
				entry.Refusals[at].Reason, roomiest[at] = refusal, room
			}
		}
	}
	return nil
}
