package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"google.golang.org/grpc"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/simserver"
)

//go:embed workload.yaml
var workload string

//go:embed plimsoll.yaml
var settings []byte

// groupID names the cloud's only group.
const groupID = "workers"

// A stage is everything that the demo runs.
type stage struct {
	binary                      string
	backendAddress, pageAddress string

	cloud     *simserver.Server
	provider  *httptest.Server
	cluster   *cluster.Cluster
	registrar *cluster.Registrar
	halves    []*process.Process
	conn      *grpc.ClientConn
	backend   plimsollv1.AutoscalerServiceClient
}

func (s *stage) set(ctx context.Context) error {
	definitions, err := exec.CommandContext(ctx, s.binary, "crds").Output()
	if err != nil {
		return fmt.Errorf("%s crds: %w", s.binary, err)
	}
	s.cluster, err = cluster.Start(ctx, cluster.Options{
		Metrics: true, ControllerManagerFlags: []string{"--horizontal-pod-autoscaler-sync-period=2s"},
	})
	if err != nil {
		return err
	}
	if err := s.cluster.Apply(ctx, string(definitions)); err != nil {
		return err
	}
	s.backendAddress, s.pageAddress = process.FreeAddress(), process.FreeAddress()
	if s.conn, err = plimsoll.Dial(s.backendAddress); err != nil {
		return err
	}
	s.backend = plimsollv1.NewAutoscalerServiceClient(s.conn)
	s.cloud = simserver.New(sim.CatalogueGroup(groupID))
	s.provider = httptest.NewServer(s.cloud)
	s.registrar = s.cluster.StartRegistrar(ctx, s.cloud.Machines(), log.Printf)
	config := filepath.Join(s.cluster.Dir, "plimsoll.yaml")
	return errors.Join(
		os.WriteFile(config, settings, 0o600),
		s.startHalf("serve", "--listen", s.backendAddress, "--http-listen", s.pageAddress, "--config", config, "--unneeded-after", "10s",
			"--provider", "http", "--provider-address", s.provider.URL, "--provider-insecure"),
		s.startHalf("controller", "--backend", s.backendAddress, "--http-listen", process.FreeAddress(), "--kubeconfig", s.cluster.Kubeconfig),
		s.cluster.Apply(ctx, workload))
}

func (s *stage) startHalf(args ...string) error {
	half, err := process.Start(exec.Command(s.binary, append(args, "--insecure")...), filepath.Join(s.cluster.Dir, "plimsoll-"+args[0]+".log"))
	if err == nil {
		s.halves = append(s.halves, half)
	}
	return err
}

// takeBack has the cloud give notice on the busiest spot node, and returns its name.
func (s *stage) takeBack(report *plimsollv1.Report) (string, error) {
	var busiest *plimsollv1.NodeReport
	for _, node := range report.GetNodes() {
		if strings.HasSuffix(node.GetOfferingId(), cloudprovider.Spot) && node.GetPods() > busiest.GetPods() {
			busiest = node
		}
	}
	if busiest == nil {
		return "", errors.New("no pod runs on a spot node")
	}
	// A simulated node has its instance's name.
	notice := cloudprovider.Notice{Message: "spot interruption", Deadline: time.Now().Add(2 * time.Minute)}
	return busiest.GetName(), s.cloud.GiveNotice(groupID, busiest.GetName(), notice)
}

// addCheaperType adds a type of which two cost less than one of the smallest.
func (s *stage) addCheaperType() error {
	thrifty := []sim.InstanceType{{Name: "thrifty", CPU: "2", Memory: "8Gi", HourlyPrice: 0.04}}
	added := sim.Offerings(thrifty, []string{"zone-a", "zone-b", "zone-c"}, []string{cloudprovider.OnDemand, cloudprovider.Spot})
	return s.cloud.SetCatalogue(groupID, cloudprovider.NewCatalogue(append(added, sim.CatalogueGroup(groupID).Catalogue.Offerings...)))
}

func (s *stage) alive() (err error) {
	for _, half := range s.halves {
		err = errors.Join(err, half.Alive())
	}
	return err
}

// strike stops as much as was started.
func (s *stage) strike() {
	if s.registrar != nil {
		s.registrar.Stop()
		s.provider.Close()
		_ = s.conn.Close()
	}
	for _, half := range s.halves {
		half.Kill()
	}
	if s.cluster != nil {
		s.cluster.Stop()
	}
}

func (s *stage) printAddresses(out io.Writer) {
	fmt.Fprintf(out, `
  Status page  http://%s
  Backend      %s
  Cluster      export KUBECONFIG=%s
  Logs         %s
`, s.pageAddress, s.backendAddress, s.cluster.Kubeconfig, s.cluster.Dir)
}
