package scheduler

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/kube/trim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

func startBackend(t *testing.T) plimsollv1.AutoscalerServiceClient {
	backend, err := server.New(sim.New(sim.Config{}), server.WithInsecure(), server.WithLogger(slog.New(slog.DiscardHandler)))
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := backend.Serve(t.Context(), listener, nil); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(serving.Wait)
	conn, err := plimsoll.Dial(listener.Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return plimsollv1.NewAutoscalerServiceClient(conn)
}

// askBackend streams the cluster as a controller would, and returns the report on each probe by name.
// All the probes share one model, in which the backend has already tried and undone their placement.
func askBackend(ctx context.Context, backend plimsollv1.AutoscalerServiceClient, objects []runtime.Object, probes []*probe) (map[string]*plimsollv1.WaitingPods, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := backend.Sync(ctx)
	if err != nil {
		return nil, err
	}
	var sequence uint64
	// A failed send shows as an error of the next Recv or GetPlan.
	send := func(request *plimsollv1.SyncRequest) {
		sequence++
		request.Sequence = sequence
		_ = stream.Send(request)
	}
	send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Hello{Hello: &plimsollv1.Hello{ClusterUid: "compared"}}})
	send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Changes{Changes: trim.Build(objects...)}})
	send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_SnapshotEnd{SnapshotEnd: &plimsollv1.SnapshotEnd{}}})
	for reply := (*plimsollv1.SyncResponse)(nil); reply.GetPlan() == nil; {
		if reply, err = stream.Recv(); err != nil {
			return nil, err
		}
	}

	reports := map[string]*plimsollv1.WaitingPods{}
	for i, p := range probes {
		if i%25 == 0 {
			send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Heartbeat{Heartbeat: &plimsollv1.Heartbeat{}}})
		}
		if reports[p.Name], err = reportOn(ctx, backend, p.Pod); err != nil {
			return nil, fmt.Errorf("%s, with %q: %w", p.Name, p.rules, err)
		}
	}
	return reports, nil
}

func reportOn(ctx context.Context, backend plimsollv1.AutoscalerServiceClient, pod *corev1.Pod) (*plimsollv1.WaitingPods, error) {
	reply, err := backend.GetPlan(ctx, &plimsollv1.GetPlanRequest{Subject: &plimsollv1.GetPlanRequest_Pod{Pod: pod.Namespace + "/" + pod.Name}})
	if err != nil {
		return nil, err
	}
	if waiting := reply.GetReport().GetWaiting(); len(waiting) == 1 {
		return waiting[0], nil
	}
	return nil, fmt.Errorf("want one waiting pod in the report, got %v", reply.GetReport())
}
