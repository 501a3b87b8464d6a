//go:build browser

package page

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
)

func serve(t *testing.T, cloud cloudprovider.Provider, options ...server.Option) (api, web string) {
	t.Helper()
	backend, err := server.New(cloud, append(options, server.WithLogger(slog.New(slog.DiscardHandler)))...)
	if err != nil {
		t.Fatal(err)
	}
	var listeners [2]net.Listener
	for i := range listeners {
		if listeners[i], err = net.Listen("tcp", process.FreeAddress()); err != nil {
			t.Fatal(err)
		}
	}
	served := make(chan error)
	go func() { served <- backend.Serve(t.Context(), listeners[0], listeners[1]) }()
	t.Cleanup(func() {
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	return listeners[0].Addr().String(), listeners[1].Addr().String()
}

var longAgo = timestamppb.New(time.Now().Add(-time.Hour))

// fixedGroup has that many nodes of that many CPUs, and can have one more.
func fixedGroup(id string, nodes, cpu int) sim.Group {
	template := &cloudprovider.NodeTemplate{Allocatable: map[string]string{"cpu": fmt.Sprint(cpu), "memory": "16Gi", "pods": "110"}}
	return sim.Group{ID: id, MaxSize: nodes + 1, InitialSize: nodes, HourlyPrice: new(0.05 * float64(cpu)), Template: template}
}

// clusterOf has a node for each instance, with a bare pod of 1 to 4 CPUs, which keeps it.
func clusterOf(cloud *sim.Provider) *plimsollv1.ClusterChanges {
	cluster := &plimsollv1.ClusterChanges{}
	for _, group := range cloud.Actual() {
		for i, instance := range group.Instances {
			cluster.Nodes = append(cluster.Nodes, &plimsollv1.Node{
				Name: instance.ID, ProviderId: instance.ProviderID, Allocatable: group.Template.Allocatable, Ready: true, ReadyChangeTime: longAgo, CreateTime: longAgo,
			})
			addPod(cluster, "on-"+instance.ID, 1+i*i%11%4).NodeName = instance.ID
		}
	}
	return cluster
}

func addPod(cluster *plimsollv1.ClusterChanges, name string, cpu int) *plimsollv1.Pod {
	pod := &plimsollv1.Pod{Key: "default/" + name, ClassId: fmt.Sprint(cpu), CreateTime: longAgo}
	cluster.Pods = append(cluster.Pods, pod)
	for _, class := range cluster.GetPodClasses() {
		if class.GetId() == pod.GetClassId() {
			return pod
		}
	}
	cluster.PodClasses = append(cluster.PodClasses, &plimsollv1.PodClass{
		Id:      pod.GetClassId(),
		PodJson: fmt.Sprintf(`{"metadata": {"namespace": "default"}, "spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "%d"}}}]}}`, cpu),
	})
	return pod
}

func addPendingPod(cluster *plimsollv1.ClusterChanges, name string, cpu int) {
	addPod(cluster, name, cpu).UnschedulableTime = longAgo
}

// controller plays one: it sends a cluster, and then heartbeats and the outcomes that it is given.
type controller struct {
	outcomes chan *plimsollv1.Outcome
	stop     func()
}

func play(t *testing.T, api string, cluster *plimsollv1.ClusterChanges) controller {
	t.Helper()
	conn, err := plimsoll.Dial(api)
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	c := controller{make(chan *plimsollv1.Outcome, 100), stop}
	stream, err := plimsollv1.NewAutoscalerServiceClient(conn).Sync(ctx)
	if err != nil {
		t.Fatal(err)
	}
	var sequence uint64
	send := func(request *plimsollv1.SyncRequest) bool {
		sequence++
		request.Sequence = sequence
		return stream.Send(request) == nil
	}
	go func() {
		send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Hello{Hello: &plimsollv1.Hello{ClusterUid: "page", Capabilities: wire.Capabilities()}}})
		send(&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Changes{Changes: cluster}})
		for next := (&plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_SnapshotEnd{SnapshotEnd: &plimsollv1.SnapshotEnd{}}}); send(next); {
			select {
			case outcome := <-c.outcomes:
				next = &plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Outcome{Outcome: outcome}}
			case <-time.After(time.Second):
				next = &plimsollv1.SyncRequest{Message: &plimsollv1.SyncRequest_Heartbeat{Heartbeat: &plimsollv1.Heartbeat{}}}
			}
		}
	}()
	return c
}

func (c controller) reportDeletion(node string, result plimsollv1.OutcomeResult, why string) {
	c.outcomes <- &plimsollv1.Outcome{
		Action: plimsollv1.Action_ACTION_DELETE, Result: result, NodeName: node, Time: timestamppb.Now(), Reason: &plimsollv1.Reason{Message: why},
	}
}
