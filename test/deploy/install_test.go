package deploy

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	plimsollclient "github.com/plimsoll-autoscaler/plimsoll/client"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

const (
	namespace   = "plimsoll"
	backendHost = "plimsoll-backend.plimsoll.svc"
	crdName     = "workloadscalers.plimsoll.dev"
)

// The API server refuses pods here unless they meet the strictest Pod Security Standard.
const restrictedNamespace = `
apiVersion: v1
kind: Namespace
metadata:
  name: plimsoll
  labels: {pod-security.kubernetes.io/enforce: restricted}
`

// installation is the chart's release in a real cluster.
type installation struct {
	cluster             *cluster.Cluster
	backend, controller *localPod
	reader              map[string][]byte
}

// The steps are a release's life, and each builds on those before it.
func TestChartInARealCluster(t *testing.T) {
	t.Parallel()
	in := install(t)
	for _, step := range []struct {
		name string
		run  func(*testing.T)
	}{
		{"the probes pass", in.probesPass},
		{"it scales under its own RBAC", in.scales},
		{"the runbook finds a pod's reason", in.followRunbook},
		{"the reader only reads", in.readerOnlyReads},
		{"the dashboard and the alerts name real metrics", in.metricsExist},
		{"it logs JSON and no secret", in.logsAreClean},
		{"an upgrade updates the CRD and keeps credentials", in.upgrade},
		{"losing one Secret renews all", in.rotate},
		{"an uninstall keeps the CRD and the scalers", in.uninstall},
		{"the plain manifests apply", in.applyManifests},
	} {
		if !t.Run(step.name, step.run) {
			return
		}
	}
}

func install(t *testing.T) *installation {
	return installIn(t, cluster.New(t, cluster.Options{Metrics: true}))
}

func installIn(t *testing.T, c *cluster.Cluster) *installation {
	c.MustApply(t, restrictedNamespace)
	system := cloudprovider.NodeTemplate{Allocatable: map[string]string{"cpu": "1"}}
	if err := errors.Join(apiextensionsv1.AddToScheme(c.Objects.Scheme()), c.AddNode(t.Context(), "system", "", system)); err != nil {
		t.Fatal(err)
	}
	mustHelm(t, c.Kubeconfig, "install", "plimsoll", chart, "--wait", "--values=testdata/values.yaml")
	in := &installation{
		cluster: c, backend: newLocalPod(t, c, "backend"), controller: newLocalPod(t, c, "controller"),
		reader: get[corev1.Secret](t, c, "plimsoll-reader").Data,
	}
	account := get[appsv1.Deployment](t, c, "plimsoll-controller").Spec.Template.Spec.ServiceAccountName
	kubeconfig, err := c.KubeconfigFor(t.Context(), namespace, account)
	if err != nil {
		t.Fatal(err)
	}
	// Loopback has no cluster DNS, so the Service is followed here. The certificate must still name it.
	at := slices.IndexFunc(in.controller.Args, func(arg string) bool { return strings.HasPrefix(arg, "--backend=") })
	host, port, _ := net.SplitHostPort(strings.TrimPrefix(in.controller.Args[at], "--backend="))
	in.controller.Args[at] = "--backend=" + in.follow(t, strings.TrimSuffix(host, "."+namespace+".svc"), port)
	in.controller.Args = append(in.controller.Args, "--tls-server-name="+host, "--kubeconfig="+kubeconfig)
	in.backend.Args = append(in.backend.Args, "--cluster-url="+c.Config.Host)
	in.backend.Start()
	in.controller.Start()
	c.Register(t, plimsoll.MachinesOf(in.connectAsReader(t)))
	return in
}

// follow returns the local address to which a Service's port leads.
func (in *installation) follow(t *testing.T, name, port string) string {
	service := get[corev1.Service](t, in.cluster, name)
	var pods corev1.PodList
	err := in.cluster.Objects.List(t.Context(), &pods, client.MatchingLabels(service.Spec.Selector))
	if err != nil || len(pods.Items) != 1 || pods.Items[0].Spec.Containers[0].Name != "backend" {
		t.Fatalf("Service %s selects %d pods, want the backend alone: %v", name, len(pods.Items), err)
	}
	for _, offered := range service.Spec.Ports {
		if fmt.Sprint(offered.Port) == port {
			return in.backend.addresses[offered.TargetPort.StrVal]
		}
	}
	t.Fatalf("Service %s has no port %s", name, port)
	return ""
}

func (in *installation) connectAsReader(t *testing.T) *plimsollclient.Client {
	folder := writeVolume(t, in.cluster, corev1.Volume{VolumeSource: corev1.VolumeSource{
		Secret: &corev1.SecretVolumeSource{SecretName: "plimsoll-reader"},
	}})
	reader, err := plimsollclient.New(in.backend.addresses["grpc"],
		plimsollclient.WithCA(filepath.Join(folder, "ca.crt")),
		plimsollclient.WithCertificate(filepath.Join(folder, "tls.crt"), filepath.Join(folder, "tls.key")))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = reader.Close() })
	return reader
}

func (in *installation) probesPass(t *testing.T) {
	for _, pod := range []*localPod{in.backend, in.controller} {
		for _, probe := range []*corev1.Probe{pod.container.LivenessProbe, pod.container.ReadinessProbe} {
			await.Until(t, pod.container.Name+" answers "+probe.HTTPGet.Path, func() error {
				if err := pod.Alive(); err != nil {
					t.Fatal(err)
				}
				return pod.probe(t, in.reader["ca.crt"], probe)
			})
		}
	}
}

// scales has the scaler's floor buy a node, and then lowers it so that nodes go.
func (in *installation) scales(t *testing.T) {
	nodes := func() int {
		var list corev1.NodeList
		if err := in.cluster.Objects.List(t.Context(), &list, client.HasLabels{cluster.GroupLabel}); err != nil {
			t.Fatal(err)
		}
		return len(list.Items)
	}
	workloads := readFile(t, "test/deploy/testdata/workloads.yaml")
	in.cluster.Metrics.SetLoad("default", "app=web", cluster.Usage{CPU: "1"})
	in.cluster.MustApply(t, workloads)
	await.Equal(t, "the number of nodes", 3, nodes)
	in.cluster.MustApply(t, strings.ReplaceAll(workloads, "Replicas: 3", "Replicas: 1"))
	await.Equal(t, "the number of nodes", 1, nodes)
}

// followRunbook runs the manual's lines. Only the port-forward, which needs a real kubelet, is stood in for.
func (in *installation) followRunbook(t *testing.T) {
	manual := readFile(t, "docs/monitoring.md")
	forward := regexp.MustCompile(`kubectl -n plimsoll port-forward service/(\S+) (\d+)\n`).FindStringSubmatch(manual)
	script := regexp.MustCompile("```bash\n([^`]*grpcurl[^`]*)```").FindStringSubmatch(manual)
	if forward == nil || script == nil {
		t.Fatal("docs/monitoring.md has no port-forward or no grpcurl line")
	}
	_, port, _ := net.SplitHostPort(in.follow(t, forward[1], forward[2]))
	path := []string{filepath.Dir(tool.Require(t, "kubectl")), filepath.Dir(tool.Require(t, "grpcurl")), os.Getenv("PATH")}
	await.Until(t, "the reply says why the pod waits", func() error {
		command := exec.CommandContext(t.Context(), "bash", "-ec", strings.ReplaceAll(script[1], "localhost:"+forward[2], "localhost:"+port))
		command.Env = append(os.Environ(), "KUBECONFIG="+in.cluster.Kubeconfig, "KUBECACHEDIR="+t.TempDir(), "PATH="+strings.Join(path, ":"))
		output, err := command.CombinedOutput()
		if !bytes.Contains(output, []byte("PROSPECT_BLOCKED")) || !bytes.Contains(output, []byte("the pod needs 100 ")) {
			return errors.Join(err, fmt.Errorf("it printed %s", output))
		}
		return err
	})
}

func (in *installation) readerOnlyReads(t *testing.T) {
	request := &plimsollv1.ScaleNodeGroupRequest{GroupId: "general", TargetSize: new(int32(5))}
	if _, err := in.connectAsReader(t).ScaleNodeGroup(t.Context(), request); !strings.Contains(fmt.Sprint(err), "PermissionDenied") {
		t.Errorf("the reader's resize ended with %v", err)
	}
	page, config := in.backend.addresses["http"]+"/", trusting(in.reader["ca.crt"])
	if _, err := fetch(t, "https://"+page, config); !strings.HasPrefix(fmt.Sprint(err), "401") {
		t.Errorf("the status page without credentials: %v", err)
	}
	if _, err := fetch(t, fmt.Sprintf("https://reader:%s@%s", in.reader["token"], page), config); err != nil {
		t.Errorf("the status page with the reader's token: %v", err)
	}
}

// metricsExist scrapes as the chart's PodMonitors do.
func (in *installation) metricsExist(t *testing.T) {
	pair, err := tls.X509KeyPair(in.reader["tls.crt"], in.reader["tls.key"])
	if err != nil {
		t.Fatal(err)
	}
	config := trusting(in.reader["ca.crt"])
	config.ServerName, config.Certificates = backendHost, []tls.Certificate{pair}
	backend, backendErr := fetch(t, "https://"+in.backend.addresses["http"]+"/metrics", config)
	controller, controllerErr := fetch(t, "http://"+in.controller.addresses["http"]+"/metrics", nil)
	if err := errors.Join(backendErr, controllerErr); err != nil {
		t.Fatal(err)
	}
	checkMetrics(t, backend+controller)
}

func (in *installation) logsAreClean(t *testing.T) {
	for line := range strings.Lines(in.backend.Log() + in.controller.Log()) {
		if !json.Valid([]byte(line)) || strings.Contains(line, string(in.reader["token"])) || strings.Contains(line, "is forbidden") {
			t.Errorf("logged: %s", line)
		}
	}
}

func (in *installation) credentials(t *testing.T) []map[string][]byte {
	var all []map[string][]byte
	for _, component := range []string{"backend", "controller", "reader"} {
		all = append(all, get[corev1.Secret](t, in.cluster, "plimsoll-"+component).Data)
	}
	return all
}

func (in *installation) upgrade(t *testing.T) {
	in.controller.Kill()
	next := t.TempDir()
	const file = "generated/plimsoll.dev_workloadscalers.yaml"
	edited := strings.Replace(readFile(t, "deploy/chart/"+file), "shortNames:\n", "shortNames:\n    - next\n", 1)
	if err := errors.Join(os.CopyFS(next, os.DirFS(chart)), os.WriteFile(filepath.Join(next, file), []byte(edited), 0o600)); err != nil {
		t.Fatal(err)
	}
	before := in.credentials(t)
	mustHelm(t, in.cluster.Kubeconfig, "upgrade", "plimsoll", next, "--reuse-values", "--set=image.tag=next")

	if names := get[apiextensionsv1.CustomResourceDefinition](t, in.cluster, crdName).Spec.Names; !slices.Contains(names.ShortNames, "next") {
		t.Errorf("the CRD was not updated: %v", names)
	}
	if !reflect.DeepEqual(before, in.credentials(t)) {
		t.Error("the credentials changed")
	}
	backend := get[appsv1.Deployment](t, in.cluster, "plimsoll-backend").Spec
	if *backend.Replicas != 1 || backend.Strategy.Type != appsv1.RecreateDeploymentStrategyType {
		t.Errorf("two backends could run: %d replicas and strategy %s", *backend.Replicas, backend.Strategy.Type)
	}
}

func (in *installation) rotate(t *testing.T) {
	if err := in.cluster.Objects.Delete(t.Context(), get[corev1.Secret](t, in.cluster, "plimsoll-reader")); err != nil {
		t.Fatal(err)
	}
	mustHelm(t, in.cluster.Kubeconfig, "upgrade", "plimsoll", chart, "--reuse-values")
	renewed := in.credentials(t)
	for _, secret := range renewed {
		if bytes.Equal(secret["ca.crt"], in.reader["ca.crt"]) || !bytes.Equal(secret["ca.crt"], renewed[0]["ca.crt"]) {
			t.Error("the Secrets do not share a new authority")
		}
	}
}

func (in *installation) uninstall(t *testing.T) {
	mustHelm(t, in.cluster.Kubeconfig, "uninstall", "plimsoll", "--wait")
	if crd := get[apiextensionsv1.CustomResourceDefinition](t, in.cluster, crdName); crd.DeletionTimestamp != nil {
		t.Error("the CRD is being deleted")
	}
	scaler := in.cluster.Client.Discovery().RESTClient().Get().AbsPath("/apis/plimsoll.dev/v1alpha1/namespaces/default/workloadscalers/web")
	if err := scaler.Do(t.Context()).Error(); err != nil {
		t.Errorf("the scaler is lost: %v", err)
	}
}

func (in *installation) applyManifests(t *testing.T) {
	in.cluster.MustApply(t, readFile(t, "deploy/manifests/plimsoll.yaml"))
	for name, replicas := range map[string]int32{"plimsoll-backend": 1, "plimsoll-controller": 2} {
		await.Equal(t, name+"'s ready pods", replicas, func() int32 { return get[appsv1.Deployment](t, in.cluster, name).Status.ReadyReplicas })
	}
}
