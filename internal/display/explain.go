package display

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

// Explain words the reply to a request that named a subject. The answer ends with what would change it.
func Explain(request *plimsollv1.GetPlanRequest, reply *plimsollv1.GetPlanResponse, style Style) string {
	s := &sheet{Style: style}
	s.staleness(reply)
	switch subject := request.GetSubject().(type) {
	case *plimsollv1.GetPlanRequest_Pod:
		return s.pod(subject.Pod, reply.GetReport())
	case *plimsollv1.GetPlanRequest_Node:
		if request.GetView() == plimsollv1.PlanView_PLAN_VIEW_HISTORY {
			return s.pastNode(subject.Node, reply.GetReport().GetOutcomes())
		}
		return s.node(subject.Node, reply.GetReport())
	case *plimsollv1.GetPlanRequest_Group:
		return s.group(subject.Group, reply)
	default:
		return s.workload(request.GetWorkload(), reply.GetReport())
	}
}

func (s *sheet) pod(key string, report *plimsollv1.Report) string {
	if bound := report.GetBoundPod(); bound != nil {
		s.linef(good, "Pod %s has node %s.", key, bound.GetNodeName())
		eviction := s.why(bound.GetReason())
		for _, node := range report.GetNodes() {
			s.linef(plain, "The node %s: %s.", s.fate(node), s.why(node.GetReason()))
		}
		if !slices.ContainsFunc(report.GetNodes(), func(node *plimsollv1.NodeReport) bool { return wordsOf(node.GetReason()) == eviction }) {
			s.linef(plain, "As for draining: %s.", eviction)
		}
		s.actions(report.GetOutcomes())
		return s.conclude("Nothing needs to: the pod is not waiting for a node.")
	}
	if len(report.GetWaiting()) == 0 {
		s.linef(notable, "Pod %s has no node, and the backend gives no reason.", key)
		return s.conclude("Read the pod's events with kubectl describe.")
	}
	s.waitingPod(key, report.GetWaiting()[0])
	s.actions(report.GetOutcomes())
	return s.conclude("Nothing needs to: the scheduler places the pod once its node is ready.")
}

func (s *sheet) waitingPod(key string, w *plimsollv1.WaitingPods) {
	waited := "waits"
	if since := w.GetSinceTime(); since != nil {
		waited = "has waited " + span(s.Now.Sub(since.AsTime()))
	}
	switch w.GetProspect() {
	case plimsollv1.Prospect_PROSPECT_FITS:
		s.linef(good, "Pod %s %s, and needs no new node.", key, waited)
	case plimsollv1.Prospect_PROSPECT_NODE_COMING:
		s.linef(good, "Pod %s %s, and a node is on its way.", key, waited)
	default:
		s.linef(bad, "Pod %s %s, and no node is coming for it.", key, waited)
	}
	s.linef(plain, "Why: %s.", s.why(w.GetReason()))
	s.section("A new node, group by group", s.verdictRows(w.GetGroups()))

	var rows []row
	if fitting := w.GetFittingNodes(); len(fitting) > 0 {
		rows = append(rows, row{good, []string{Count(len(fitting), "node"), "the pod fits (" + some(fitting) + ")"}})
	}
	for _, refusal := range w.GetRefusals() {
		// Making room on the present nodes is worth suggesting only when nothing else helps.
		words := wordsOf(refusal.GetReason())
		if isBlocked(w) && len(w.GetGroups()) == 0 {
			words = s.why(refusal.GetReason())
		}
		rows = append(rows, cells(Count(len(refusal.GetNodes()), "node"), words+" ("+some(refusal.GetNodes())+")"))
	}
	s.section("The nodes that exist", rows)
}

// verdictRows keeps one remedy for each code, since groups that refuse alike differ only in their figures.
func (s *sheet) verdictRows(verdicts []*plimsollv1.GroupVerdict) (rows []row) {
	remedied := map[string]bool{}
	for _, v := range verdicts {
		if slices.Contains(s.remedies, v.GetReason().GetRemedy()) {
			remedied[v.GetReason().GetCode()] = true
		}
	}
	for _, v := range verdicts {
		if code := v.GetReason().GetCode(); !remedied[code] {
			s.suggest(v.GetReason().GetRemedy())
			remedied[code] = code != ""
		}
		rows = append(rows, cells(v.GetGroupId(), verdictWords(v)))
		if more := int(v.GetUnlistedGroups()); more > 0 {
			rows = append(rows, cells(Count(more, "more group"), "refused for a like cause, and no nearer"))
		}
	}
	return rows
}

func (s *sheet) node(name string, report *plimsollv1.Report) string {
	for _, node := range report.GetNodes() {
		if node.GetName() != name {
			continue
		}
		s.linef(strong, "Node %s %s.", name, s.fate(node))
		s.linef(plain, "Why: %s.", s.why(node.GetReason()))
		s.blank()
		s.table("  ", append([]row{
			cells("Group", originWords(node)),
			cells("Pods", fmt.Sprint(node.GetPods())),
			cells("Requested", loadWords(node)),
		}, s.lifeRows(node)...))
	}
	s.actions(report.GetOutcomes())
	return s.conclude("A change in the node's pods, or in the room on other nodes.")
}

// lifeRows gives a node's age, why it is to be replaced, and by when.
func (s *sheet) lifeRows(node *plimsollv1.NodeReport) (rows []row) {
	if created := node.GetCreateTime(); created != nil {
		rows = append(rows, cells("Age", span(s.Now.Sub(created.AsTime()))))
	}
	if cause := node.GetCause(); cause != nil {
		rows = append(rows, row{notable, []string{"To replace", s.why(cause)}})
	}
	switch deadline := node.GetDeadlineTime(); {
	case deadline == nil:
	case deadline.AsTime().After(s.Now):
		rows = append(rows, cells("Deadline", s.due(deadline.AsTime())))
	default:
		rows = append(rows, row{bad, []string{"Deadline", s.ago(deadline.AsTime())}})
	}
	return rows
}

func (s *sheet) fate(node *plimsollv1.NodeReport) string {
	switch node.GetState() {
	case plimsollv1.NodeState_NODE_STATE_STARTING:
		return "is starting"
	case plimsollv1.NodeState_NODE_STATE_DRAINING:
		return "is being drained"
	case plimsollv1.NodeState_NODE_STATE_UNREADY:
		return "is not ready"
	case plimsollv1.NodeState_NODE_STATE_UNNEEDED:
		if due := node.GetDueTime().AsTime(); due.After(s.Now) {
			return "will be drained " + s.due(due)
		}
		return "waits its turn to be drained"
	default:
		return "stays"
	}
}

func loadWords(node *plimsollv1.NodeReport) string {
	words := percent(node.GetCpuShare()) + " of CPU, " + percent(node.GetMemoryShare()) + " of memory"
	if node.DeviceShare != nil {
		words += ", " + percent(node.GetDeviceShare()) + " of devices"
	}
	return words
}

func (s *sheet) group(id string, reply *plimsollv1.GetPlanResponse) string {
	report := reply.GetReport()
	for _, g := range report.GetGroups() {
		if g.GetId() != id {
			continue
		}
		if g.GetPlannedSize() == g.GetTargetSize() {
			s.linef(strong, "Group %s has a size of %d.", id, g.GetTargetSize())
		} else {
			s.linef(strong, "Group %s goes from %d to %s.", id, g.GetTargetSize(), Count(g.GetPlannedSize(), "node"))
		}
		for _, r := range g.GetReasons() {
			s.linef(plain, "Why: %s.", s.why(r))
		}
		s.blank()
		s.table("  ", s.groupFacts(g))
		if g.GetCatalogue() != nil {
			s.offerings(g)
		}
	}
	var rows []row
	for _, node := range report.GetNodes() {
		if node.GetGroupId() == id {
			rows = append(rows, cells(node.GetName(), s.fate(node), wordsOf(node.GetReason())))
		}
	}
	s.section("Its nodes", rows)
	s.section("Waiting", waitingFor(id, report.GetWaiting()))
	s.actions(report.GetOutcomes())
	return s.conclude("Pods that need more room, or less.")
}

// waitingFor lists the pods that a group is to house, and those that it turns away, with its own reason.
func waitingFor(group string, waiting []*plimsollv1.WaitingPods) (rows []row) {
	for _, w := range waiting {
		if !isBlocked(w) {
			rows = append(rows, cells(demandWords(w), demandOwner(w), wordsOf(w.GetReason())))
		}
		for _, verdict := range w.GetGroups() {
			if verdict.GetGroupId() == group {
				rows = append(rows, row{bad, []string{demandWords(w), demandOwner(w), verdictWords(verdict)}})
			}
		}
	}
	return rows
}

func (s *sheet) groupFacts(g *plimsollv1.GroupReport) []row {
	nodes := tally(fmt.Sprintf("%d ready", g.GetReadyNodes()),
		part{g.GetUpcomingNodes(), "coming"}, part{g.GetUnreadyNodes(), "not ready"}, part{g.GetDrainingNodes(), "draining"})
	var room []string
	for _, name := range slices.Sorted(maps.Keys(g.GetNewNodeRoom())) {
		room = append(room, name+" "+g.GetNewNodeRoom()[name])
	}
	rows := []row{
		cells("Nodes", nodes),
		cells("Bounds", fmt.Sprintf("%d to %d", g.GetMinSize(), g.GetMaxSize())),
		cells("Mode", g.GetMode()),
		cells("Priority", fmt.Sprint(g.GetPriority())),
	}
	if g.GetCatalogue() == nil {
		rows = append(rows, cells("Price of a node an hour", priceOf(g.HourlyPrice, 1)), cells("Room on a new node", orDash(strings.Join(room, ", "))))
	}
	if end := g.GetBackoffEndTime(); end != nil {
		rows = append(rows, row{notable, []string{"Back-off ends", s.due(end.AsTime())}})
	}
	return rows
}

func (s *sheet) actions(outcomes []*plimsollv1.Outcome) {
	s.section("What the controller did", s.outcomeRows(outcomes))
}
