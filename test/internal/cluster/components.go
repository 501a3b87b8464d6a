package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

const schedulerConfigHead = `apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: %q, qps: 2000, burst: 4000}
leaderElection: {leaderElect: false}
`

func (c *Cluster) startAPIServer(ctx context.Context, address string, flags []string) error {
	etcd, peer := "http://"+process.FreeAddress(), "http://"+process.FreeAddress()
	c.etcd = etcd
	if err := c.run(ctx, "etcd", []string{
		"--data-dir=" + c.file("etcd"), "--unsafe-no-fsync",
		"--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
		"--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer,
	}); err != nil {
		return err
	}
	host, port, _ := net.SplitHostPort(address)
	if err := c.run(ctx, "kube-apiserver", []string{
		"--etcd-servers=" + etcd,
		"--bind-address=" + host, "--advertise-address=" + host, "--secure-port=" + port,
		"--tls-cert-file=" + c.file(certificateFile), "--tls-private-key-file=" + c.file(keyFile),
		"--token-auth-file=" + c.file(tokenFile), "--authorization-mode=RBAC",
		"--service-account-issuer=https://" + address,
		"--service-account-key-file=" + c.file(signingKeyFile), "--service-account-signing-key-file=" + c.file(signingKeyFile),
		"--service-cluster-ip-range=10.96.0.0/16", "--endpoint-reconciler-type=none",
		"--enable-priority-and-fairness=false", "--max-requests-inflight=0", "--max-mutating-requests-inflight=0",
		// Nothing would lift a new node's not-ready taint, and pods need not wait for a service account.
		"--disable-admission-plugins=TaintNodesByCondition,ServiceAccount",
		// Some distributions enforce this, so our RBAC has to satisfy it.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}, flags); err != nil {
		return err
	}
	return c.WaitFor(ctx, func() error {
		if err := c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error(); err != nil {
			return err
		}
		_, err := c.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

func (c *Cluster) startControllers(ctx context.Context, options Options) error {
	if !options.NoScheduler {
		if err := c.StartScheduler(ctx, ""); err != nil {
			return err
		}
	}
	if options.NoControllerManager {
		return nil
	}
	return c.run(ctx, "kube-controller-manager", []string{
		"--kubeconfig=" + c.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=2000", "--kube-api-burst=4000", "--controllers=*,-node-lifecycle-controller",
	}, options.ControllerManagerFlags)
}

// StartScheduler starts the scheduler that was left out or stopped. The configuration is a
// KubeSchedulerConfiguration in YAML, without its apiVersion, kind, clientConnection and leaderElection.
func (c *Cluster) StartScheduler(ctx context.Context, config string, flags ...string) error {
	path := c.file("scheduler.yaml")
	if err := os.WriteFile(path, []byte(fmt.Sprintf(schedulerConfigHead, c.Kubeconfig)+config), 0o600); err != nil {
		return err
	}
	return c.run(ctx, "kube-scheduler", []string{"--config=" + path, "--secure-port=0"}, flags)
}

// StopScheduler kills the running scheduler.
func (c *Cluster) StopScheduler() {
	c.processes["kube-scheduler"].Kill()
	delete(c.processes, "kube-scheduler")
}

func (c *Cluster) run(ctx context.Context, name string, flags ...[]string) error {
	path, err := tool.Path(ctx, name)
	if err != nil {
		return err
	}
	cmd := exec.Command(path, slices.Concat(flags...)...)
	// These live for a minute or so, and processor time is scarcer than memory.
	cmd.Env = append(os.Environ(), "GOGC=300")
	p, err := process.Start(cmd, c.file(name+".log"))
	if err != nil {
		return err
	}
	c.processes[name] = p
	c.onStop(p.Kill)
	return nil
}

// WaitFor polls check, and gives up early if a component dies.
func (c *Cluster) WaitFor(ctx context.Context, check func() error) error {
	err := await.Poll(ctx, func() error {
		if c.alive() != nil {
			return nil
		}
		return check()
	})
	return errors.Join(err, c.alive())
}

func (c *Cluster) alive() error {
	for _, p := range c.processes {
		if err := p.Alive(); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) file(name string) string { return filepath.Join(c.Dir, name) }
