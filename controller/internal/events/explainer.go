package events

import (
	"context"
	"log/slog"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/controller/internal/sleep"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	shortestPause = 2 * time.Second
	// pauseFactor keeps the backend from spending more than a small share of its time on reports.
	pauseFactor     = 50
	eventsPerSecond = 10
	// eventsPerReport bounds how stale a reason can be when its turn comes.
	eventsPerReport = 100
	// repeatAfter renews an event before the API server, by default, drops it at an hour.
	repeatAfter = 50 * time.Minute
)

// Explainer turns the backend's reasons for waiting pods, and for nodes that stay, into events.
type Explainer struct {
	backend  plimsollv1.AutoscalerServiceClient
	cache    client.Reader
	recorder record.EventRecorder
	log      *slog.Logger
	limiter  *rate.Limiter
	revision atomic.Pointer[uint64]
	due      sleep.Bell
	said     map[client.ObjectKey]statement
}

// statement is what an object's last event said. A reason whose numbers alone have moved has the same gist.
type statement struct {
	gist string
	time time.Time
}

// verdict is an event that may be due. A node's key has no namespace.
type verdict struct {
	key                       client.ObjectKey
	kind, name, message, gist string
}

// NewExplainer returns an explainer that finds pods and nodes in the cache.
func NewExplainer(backend plimsollv1.AutoscalerServiceClient, cache client.Reader, recorder record.EventRecorder, log *slog.Logger) *Explainer {
	return &Explainer{
		backend: backend, cache: cache, recorder: recorder, log: log,
		limiter: rate.NewLimiter(eventsPerSecond, eventsPerSecond), due: sleep.NewBell(),
	}
}

// Offer tells the explainer of a plan.
func (x *Explainer) Offer(plan *plimsollv1.Plan) {
	revision := plan.GetVerdictsRevision()
	if old := x.revision.Swap(&revision); old == nil || *old != revision {
		x.due.Ring()
	}
}

// Disconnect forgets the last revision, which means nothing on another stream.
func (x *Explainer) Disconnect() { x.revision.Store(nil) }

// Run asks for the reasons whenever they have changed, until the context ends.
func (x *Explainer) Run(ctx context.Context) {
	saidUnimplemented := false
	for x.due.WaitAtMost(ctx, repeatAfter/10) {
		if x.revision.Load() == nil {
			continue
		}
		start := time.Now()
		reply, err := x.backend.GetPlan(ctx, &plimsollv1.GetPlanRequest{View: plimsollv1.PlanView_PLAN_VIEW_FULL})
		next := time.Now().Add(min(max(shortestPause, pauseFactor*time.Since(start)), time.Minute))
		switch {
		case status.Code(err) == codes.Unimplemented:
			if !saidUnimplemented {
				x.log.Warn("the backend does not serve GetPlan, so no events say why pods wait or nodes stay")
			}
			saidUnimplemented, next = true, time.Now().Add(time.Minute)
		case err != nil:
			x.log.Debug("cannot get the plan's reasons", "error", err)
			x.due.Ring()
		default:
			x.publish(ctx, verdicts(reply.GetReport()))
		}
		sleep.For(ctx, time.Until(next))
	}
}

func (x *Explainer) publish(ctx context.Context, verdicts []verdict) {
	said, left := make(map[client.ObjectKey]statement, len(verdicts)), eventsPerReport
	for _, v := range verdicts {
		last := x.said[v.key]
		said[v.key] = last
		subject := x.find(ctx, v.key)
		if subject == nil {
			continue
		}
		gist := string(subject.UID) + v.gist
		if last.gist == gist && time.Since(last.time) < repeatAfter {
			continue
		}
		if left == 0 || x.limiter.Wait(ctx) != nil {
			x.due.Ring()
			continue
		}
		left--
		x.recorder.Event(subject, v.kind, v.name, v.message)
		said[v.key] = statement{gist, time.Now()}
	}
	x.said = said
}

func (x *Explainer) find(ctx context.Context, key client.ObjectKey) *corev1.ObjectReference {
	var node corev1.Node
	var pod corev1.Pod
	switch {
	case key.Namespace == "" && x.cache.Get(ctx, key, &node, client.UnsafeDisableDeepCopy) == nil:
		return Node(node.Name, node.UID)
	case key.Namespace != "" && x.cache.Get(ctx, key, &pod, client.UnsafeDisableDeepCopy) == nil && pod.Spec.NodeName == "":
		return Pod(&pod)
	}
	return nil
}

// verdicts lists a report's events, pods first. The first two names are those that Cluster Autoscaler uses.
func verdicts(report *plimsollv1.Report) []verdict {
	var all []verdict
	for _, waiting := range report.GetWaiting() {
		v := verdict{kind: corev1.EventTypeNormal, name: "TriggeredScaleUp", gist: gistOf(waiting.GetReason())}
		if waiting.GetProspect() == plimsollv1.Prospect_PROSPECT_BLOCKED {
			v.kind, v.name = corev1.EventTypeWarning, "NotTriggerScaleUp"
		} else if waiting.GetProspect() != plimsollv1.Prospect_PROSPECT_NODE_COMING {
			continue
		}
		var groups []string
		for _, group := range waiting.GetGroups() {
			groups = append(groups, group.GetGroupId()+": "+group.GetReason().GetMessage())
			v.gist += group.GetGroupId() + gistOf(group.GetReason())
		}
		v.message = Sentence(waiting.GetReason(), groups...)
		for _, pod := range waiting.GetPods() {
			v.key.Namespace, v.key.Name, _ = strings.Cut(pod, "/")
			all = append(all, v)
		}
	}
	for _, node := range report.GetNodes() {
		name, wanted := nodeEvents[node.GetState()]
		if why := node.GetReason(); wanted && why != nil {
			all = append(all, verdict{client.ObjectKey{Name: node.GetName()}, corev1.EventTypeNormal, name, Sentence(why), name + gistOf(why)})
		}
	}
	return all
}

// nodeEvents leaves out nodes that are starting, and draining ones, of which the drain itself tells.
var nodeEvents = map[plimsollv1.NodeState]string{
	plimsollv1.NodeState_NODE_STATE_READY:    "NotScaledDown",
	plimsollv1.NodeState_NODE_STATE_UNREADY:  "NotScaledDown",
	plimsollv1.NodeState_NODE_STATE_UNNEEDED: "ScaleDownCandidate",
}

func gistOf(why *plimsollv1.Reason) string {
	facts := why.GetFacts()
	return strings.Join([]string{why.GetCode(), facts["pod"], facts["group"], facts["budget"], facts["resource"]}, " ")
}
