package planner

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/internal/drainrule"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// namedPods is how many pods of one entry a report names, unless it is a full one.
const namedPods = 100

func (ps *pass) waiting(include func(*batch) bool, full bool) (entries []*plimsollv1.WaitingPods) {
	for _, b := range slices.Concat(ps.demand, ps.unserved) {
		if include(b) {
			entries = append(entries, ps.batchReport(b, "")...)
		}
	}
	for i := 0; i < len(entries) && !full; i++ {
		entries[i].Pods = entries[i].Pods[:min(len(entries[i].Pods), namedPods)]
	}
	return entries
}

// batchReport splits a batch by prospect. Its pods are alike, so which has which is by the order of their keys.
// With a subject, it returns only the entry of that pod.
func (ps *pass) batchReport(b *batch, subject string) (entries []*plimsollv1.WaitingPods) {
	var keys []string
	if b.kind == pending {
		for _, pod := range b.pods {
			keys = append(keys, pod.Key)
		}
		slices.Sort(keys)
	}
	fits, coming := b.prospects()
	for i, count := range [...]int{fits, coming, b.left()} {
		share := keys[:min(count, len(keys))]
		keys = keys[len(share):]
		if count == 0 || (subject != "" && !slices.Contains(share, subject)) {
			continue
		}
		entry := &plimsollv1.WaitingPods{
			Kind: b.kind, Namespace: b.class().Object.Namespace, Workload: b.workloadKey(), Count: wire.Int32(count),
			Pods: share, Prospect: prospectsInOrder[i],
		}
		if subject != "" {
			entry.Pods = []string{subject}
		}
		if b.kind == pending && b.since.Unix() > 0 {
			entry.SinceTime = timestamppb.New(b.since)
		}
		ps.explainProspect(entry, b)
		entries = append(entries, entry)
	}
	return entries
}

var prospectsInOrder = [...]plimsollv1.Prospect{
	plimsollv1.Prospect_PROSPECT_FITS, plimsollv1.Prospect_PROSPECT_NODE_COMING, plimsollv1.Prospect_PROSPECT_BLOCKED,
}

func (ps *pass) explainProspect(entry *plimsollv1.WaitingPods, b *batch) {
	var nodes, groups []string
	for _, l := range b.landings {
		if l.node.Wire != nil {
			nodes = append(nodes, l.node.Name)
		} else if !slices.Contains(groups, l.node.Group) {
			groups = append(groups, l.node.Group)
		}
	}
	slices.Sort(groups)
	switch {
	case b.blocker != nil:
		entry.Reason = b.blocker
	case b.nominated != nil:
		entry.Reason = reason.Nominated.With("node", b.nominated.Name)
	case entry.GetProspect() == plimsollv1.Prospect_PROSPECT_BLOCKED && b.trial != nil:
		entry.Prospect, entry.Reason = plimsollv1.Prospect_PROSPECT_NODE_COMING, reason.AwaitsTrialNode.With("group", b.trial.id)
	case entry.GetProspect() == plimsollv1.Prospect_PROSPECT_FITS && b.predecessor != nil:
		entry.Reason = reason.AwaitsPredecessor.With("pod", b.predecessor.Key, "node", b.predecessor.Node.Name)
	case entry.GetProspect() == plimsollv1.Prospect_PROSPECT_FITS:
		entry.Reason = reason.FitsExistingNode.With("node", nodes[0])
	case entry.GetProspect() == plimsollv1.Prospect_PROSPECT_NODE_COMING:
		entry.Reason = reason.NodeOnItsWay.With("group", strings.Join(groups, " or "), "timeout", ps.waits.provision.String())
	default:
		entry.Reason, entry.Groups = b.blockage, b.refusals
	}
}

func (ps *pass) explainBlockages() {
	for _, b := range ps.demand {
		if b.left() > 0 {
			b.blockage, b.refusals = ps.whyBlocked(b.rest()[0])
		}
	}
}

// whyBlocked asks each group, and leads with the one that comes nearest to helping.
func (ps *pass) whyBlocked(pod *model.Pod) (*plimsollv1.Reason, []*plimsollv1.GroupVerdict) {
	if obstacle := ps.model.Obstacle(pod); obstacle != nil {
		return obstacle, nil
	}
	if len(ps.groups) == 0 {
		return reason.NoGroups.With(), nil
	}
	verdicts := make([]*plimsollv1.GroupVerdict, len(ps.groups))
	nearness := make(map[*plimsollv1.GroupVerdict]float64, len(ps.groups))
	for i, g := range ps.groups {
		why, near := ps.groupRefusal(g, pod)
		verdicts[i] = &plimsollv1.GroupVerdict{GroupId: g.id, Reason: why}
		nearness[verdicts[i]] = near
	}
	slices.SortStableFunc(verdicts, func(a, b *plimsollv1.GroupVerdict) int { return cmp.Compare(nearness[b], nearness[a]) })
	lead := verdicts[0]
	detail := lead.GetReason().GetMessage()
	if lead.GetReason().GetFacts()["group"] == "" {
		detail = "on a new node of " + lead.GetGroupId() + ", " + detail
	}
	return reason.NoGroupFits.With("detail", detail, "remedy", lead.GetReason().GetRemedy()), verdicts
}

// groupRefusal also scores how near the group comes: a node that would fit beats one that is only
// too small, by how little, and that beats one that the pod may not use.
func (ps *pass) groupRefusal(g *group, pod *model.Pod) (why *plimsollv1.Reason, nearness float64) {
	if g.template == nil {
		return ps.cannotGrow(g), 0.5
	}
	nearness = -1
	for _, kind := range g.offerings {
		if refusal, near := ps.offeringRefusal(kind, pod); near > nearness {
			why, nearness = refusal, near
		}
	}
	return why, nearness
}

func (ps *pass) offeringRefusal(kind *offering, pod *model.Pod) (why *plimsollv1.Reason, nearness float64) {
	defer ps.model.Rollback(ps.model.Mark())
	g, node := kind.group, ps.model.AddNode(kind.Template)
	refusal := ps.model.Refusal(pod, node)
	switch {
	case refusal == nil:
		return cmp.Or(ps.cannotGrow(g), ps.zoneBlocker(kind), reason.SizeFitsDemand.With("group", g.id)), 4
	case ps.model.Admits(kind.Template, pod):
		return refusal, 3
	case !reason.NodeTooSmall.Is(refusal):
		return refusal, 0
	}
	nearness = 2
	for _, request := range pod.Need.Requests {
		nearness = min(nearness, 1+float64(max(node.Free.Of(request.Resource), 0))/float64(request.Amount))
	}
	return refusal, nearness
}

func (ps *pass) reportPod(report *plimsollv1.Report, key string) error {
	pod := ps.model.Pod(key)
	if pod == nil || (pod.Node == nil && pod.Terminating) {
		return fmt.Errorf("pod %q: %w", key, ErrUnknownSubject)
	}
	if pod.Node != nil {
		report.BoundPod = &plimsollv1.BoundPod{Key: key, NodeName: pod.Node.Name, Reason: ps.evictability(pod)}
		if pod.Node.Wire == nil {
			return nil
		}
		return ps.reportNode(report, pod.Node.Name)
	}
	for _, b := range slices.Concat(ps.demand, ps.unserved) {
		if b.kind == pending && slices.Contains(b.pods, pod) {
			report.Waiting = ps.batchReport(b, key)
		}
	}
	entry := report.GetWaiting()[0]
	var roomiest []float64
	for i, refusal := range ps.model.Verdicts(pod) {
		name, room := ps.model.Nodes()[i].Name, freeShare(ps.model.Nodes()[i], pod.Need)
		at := slices.IndexFunc(entry.GetRefusals(), func(known *plimsollv1.NodeRefusal) bool { return known.GetReason().GetCode() == refusal.GetCode() })
		switch {
		case refusal == nil:
			entry.FittingNodes = append(entry.FittingNodes, name)
		case at < 0:
			entry.Refusals = append(entry.Refusals, &plimsollv1.NodeRefusal{Reason: refusal, Nodes: []string{name}})
			roomiest = append(roomiest, room)
		default:
			if entry.Refusals[at].Nodes = append(entry.Refusals[at].Nodes, name); room > roomiest[at] {
				entry.Refusals[at].Reason, roomiest[at] = refusal, room
			}
		}
	}
	return nil
}

func (ps *pass) evictability(pod *model.Pod) *plimsollv1.Reason {
	key := pod.Key
	switch verdict, blocker, _ := ps.judgePod(pod); verdict {
	case drainrule.Block:
		return blocker
	case drainrule.Evict:
		for _, budget := range pod.Budgets() {
			if budget.Allowed < 1 {
				return debit{budget: budget, pod: key}.reason()
			}
		}
		return reason.PodEvictable.With("pod", key)
	default:
		return reason.PodNeedsNoHome.With("pod", key)
	}
}
