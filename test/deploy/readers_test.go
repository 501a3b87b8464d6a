package deploy

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

// backendPodIP is from a range for documentation. Only the test's tunnel leads there.
const backendPodIP = "192.0.2.10"

const shopWithAGiant = `
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: v1, kind: Pod, metadata: {name: giant, namespace: shop}, spec: {containers: [{name: app, image: app, resources: {requests: {cpu: "60"}}}]}}
`

func TestAskingWithOnlyAKubeconfig(t *testing.T) {
	t.Parallel()
	var backendAddress atomic.Value
	c := cluster.New(t, cluster.Options{APIServerFlags: []string{"--egress-selector-config-file=" + tunnel(t, &backendAddress)}})
	in := installIn(t, c)
	backendAddress.Store(in.backend.addresses["readers"])
	giveBackendItsIP(t, c)
	c.MustApply(t, shopWithAGiant)
	oncall := user(t, c, "oncall")
	in.grant(t, "create rolebinding oncall --role plimsoll-reader --serviceaccount shop:oncall")

	t.Run("one command gives a pod's reason, in the context's namespace", func(t *testing.T) {
		awaitAnswer(t, oncall, "the pod needs 60 cpu", "plimsoll", "explain", "pod", "giant")
		awaitAnswer(t, oncall, "shop/giant", "plimsoll", "status")
		awaitAnswer(t, oncall, "The history begins", "plimsoll", "history")
		awaitAnswer(t, oncall, "It could cost", "plimsoll", "savings")
		prices := filepath.Join(t.TempDir(), "prices.yaml")
		if err := os.WriteFile(prices, []byte(`planning: {groups: [{match: "*", hourlyPrice: 7}]}`), 0o600); err != nil {
			t.Fatal(err)
		}
		// The group shrinks to its minimum of one node.
		awaitAnswer(t, oncall, "costs 7.00 an hour", "plimsoll", "savings", "--prices", prices)
		awaitAnswer(t, oncall, `plimsoll: pod "shop/absent": not found`, "plimsoll", "explain", "pod", "absent")
		awaitAnswer(t, oncall, "kubectl plimsoll status [flags]", "plimsoll", "status", "--help")
		awaitAnswer(t, c.Kubeconfig, "no backend that admits readers", "plimsoll", "status", "--plimsoll-namespace=shop")
	})
	t.Run("a user is told each right that is missing", func(t *testing.T) {
		visitor := user(t, c, "visitor")
		for i, right := range []struct{ refusal, rule string }{
			{`cannot list resource "services"`, "--verb list --resource services"},
			{`cannot create resource "serviceaccounts/token"`, "--verb create --resource serviceaccounts/token"},
			{`cannot get resource "services/proxy"`, "--verb get --resource services/proxy"},
		} {
			if answer := awaitAnswer(t, visitor, right.refusal, "plimsoll", "status"); !strings.Contains(answer, "--role plimsoll-reader") {
				t.Errorf("it does not say how to get the right:\n%s", answer)
			}
			in.grant(t, fmt.Sprint("create role right-", i, " ", right.rule))
			in.grant(t, fmt.Sprintf("create rolebinding right-%d --role right-%[1]d --serviceaccount shop:visitor", i))
		}
		awaitAnswer(t, visitor, "shop/giant", "plimsoll", "status")
	})
	t.Run("a reader gains nothing else", func(t *testing.T) {
		for _, right := range []string{
			"get secrets/plimsoll-reader", "create pods --subresource portforward", "create serviceaccounts/plimsoll-controller --subresource token",
			"get services/https:plimsoll-backend:https --subresource proxy",
		} {
			awaitAnswer(t, oncall, "no\n", strings.Fields("-n plimsoll auth can-i "+right)...)
		}
	})
	t.Run("the port admits only the reader account's tokens", in.onlyReaderTokensPass)
	t.Run("one command opens the page, until the right is taken away", func(t *testing.T) { in.openPage(t, oncall) })
	t.Run("a backend that is down is named", func(t *testing.T) {
		in.backend.Kill()
		awaitAnswer(t, c.Kubeconfig, "cannot reach the backend in namespace plimsoll", "plimsoll", "status")
	})
}

// tunnel stands in for the pod network, as Konnectivity does in hosted clusters. It returns the API server's settings for it.
func tunnel(t *testing.T, backendAddress *atomic.Value) (configFile string) {
	// A socket's path must be short.
	folder, remove, err := process.TempDir("tunnel")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(remove)
	listener, err := net.Listen("unix", filepath.Join(folder, "socket"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	relay := func(apiServer net.Conn) {
		defer apiServer.Close()
		request, err := http.ReadRequest(bufio.NewReader(apiServer))
		address, known := backendAddress.Load().(string)
		if err != nil || !known || request.Host != backendPodIP+":9093" {
			return
		}
		backend, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer backend.Close()
		fmt.Fprint(apiServer, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(backend, apiServer) }()
		_, _ = io.Copy(apiServer, backend)
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go relay(conn)
		}
	}()
	configFile = filepath.Join(folder, "egress.yaml")
	config := fmt.Sprintf(`apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}}]`, listener.Addr())
	if err := os.WriteFile(configFile, []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	return configFile
}

func giveBackendItsIP(t *testing.T, c *cluster.Cluster) {
	pods := c.Client.CoreV1().Pods(namespace)
	list, err := pods.List(t.Context(), metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=backend"})
	if err == nil {
		patch := fmt.Appendf(nil, `{"status": {"podIP": %q, "podIPs": [{"ip": %[1]q}]}}`, backendPodIP)
		_, err = pods.Patch(t.Context(), list.Items[0].Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	}
	if err != nil {
		t.Fatal(err)
	}
}

// user returns the kubeconfig of someone in the namespace shop who has no rights.
func user(t *testing.T, c *cluster.Cluster, name string) string {
	c.MustApply(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: shop, name: "+name+"}}")
	kubeconfig, err := c.KubeconfigFor(t.Context(), "shop", name)
	if err != nil {
		t.Fatal(err)
	}
	return kubeconfig
}

func (in *installation) grant(t *testing.T, line string) {
	t.Helper()
	if output, err := kubectl(t, in.cluster.Kubeconfig, strings.Fields("-n plimsoll "+line)...).CombinedOutput(); err != nil {
		t.Fatalf("kubectl %s: %v\n%s", line, err, output)
	}
}

// kubectl has the binary as its plugin, and nothing but the kubeconfig to go by.
func kubectl(t *testing.T, kubeconfig string, args ...string) *exec.Cmd {
	home := t.TempDir()
	if err := os.Symlink(plimsoll.Binary(t), filepath.Join(home, "kubectl-plimsoll")); err != nil {
		t.Fatal(err)
	}
	command := exec.CommandContext(context.WithoutCancel(t.Context()), tool.Require(t, "kubectl"), args...)
	command.Dir = home
	command.Env = []string{"KUBECONFIG=" + kubeconfig, "HOME=" + home, "PATH=" + home, "GORACE=atexit_sleep_ms=0"}
	return command
}

func awaitAnswer(t *testing.T, kubeconfig, want string, args ...string) (answer string) {
	t.Helper()
	await.Until(t, fmt.Sprintf("kubectl %s says %q", args, want), func() error {
		output, err := kubectl(t, kubeconfig, args...).CombinedOutput()
		if answer = string(output); !strings.Contains(answer, want) {
			return errors.Join(err, fmt.Errorf("it says %s", answer))
		}
		return nil
	})
	return answer
}

func (in *installation) onlyReaderTokensPass(t *testing.T) {
	tokenOf := func(namespace, account string) string {
		issued, err := in.cluster.Client.CoreV1().ServiceAccounts(namespace).CreateToken(t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
		if err != nil {
			t.Fatal(err)
		}
		return issued.Status.Token
	}
	reader := tokenOf(namespace, "plimsoll-reader")
	web := http.Client{Transport: &http.Transport{TLSClientConfig: trusting(in.reader["ca.crt"]), DisableKeepAlives: true}}
	for name, c := range map[string]struct {
		path, token string
		want        int
	}{
		"the reader's":            {"/api/state", reader, http.StatusOK},
		"the reader's, elsewhere": {"/metrics", reader, http.StatusNotFound},
		"none":                    {"/api/state", "", http.StatusUnauthorized},
		"a made-up one":           {"/api/state", "made-up", http.StatusUnauthorized},
		"another account's":       {"/api/state", tokenOf("shop", "oncall"), http.StatusForbidden},
	} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "https://"+in.backend.addresses["readers"]+c.path, nil)
		if err != nil {
			t.Fatal(err)
		}
		request.Header.Set(wire.ReaderTokenHeader, c.token)
		response, err := web.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if _ = response.Body.Close(); response.StatusCode != c.want {
			t.Errorf("%s: status %d, want %d", name, response.StatusCode, c.want)
		}
	}
	if strings.Contains(in.backend.Log(), reader) {
		t.Error("a token is in the log")
	}
}

func (in *installation) openPage(t *testing.T, kubeconfig string) {
	command := kubectl(t, kubeconfig, "plimsoll", "page")
	browser, opened := filepath.Join(command.Dir, "browser"), filepath.Join(command.Dir, "opened")
	if err := os.WriteFile(browser, []byte("#!/bin/sh\necho \"$1\" >"+opened), 0o700); err != nil {
		t.Fatal(err)
	}
	command.Env = append(command.Env, "BROWSER="+browser)
	running, err := process.Start(command, filepath.Join(command.Dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	defer running.Kill()
	var once string
	await.Until(t, "a browser is started", func() error {
		given, _ := os.ReadFile(opened)
		if once = strings.TrimSpace(string(given)); once == "" {
			return fmt.Errorf("none is; the command printed %q", running.Log())
		}
		return nil
	})
	home, _, _ := strings.Cut(running.Log(), "\n")
	for _, visit := range [][2]string{
		{once, `src="assets/main.js"`}, {once, "404"}, {home + "assets/main.js", "api/state"}, {home + "api/state", "shop/giant"},
		{home + "%2e%2e/%2e%2e/%2e%2e/secrets", "404"}, {strings.Join(strings.Split(home, "/")[:3], "/") + "/api/state", "404"},
	} {
		if body, err := fetch(t, visit[0], nil); !strings.Contains(fmt.Sprint(body, err), visit[1]) {
			t.Errorf("%s gives %.200q (%v), want %s", visit[0], body, err, visit[1])
		}
	}
	in.grant(t, "delete rolebinding oncall")
	await.Until(t, "the page is refused", func() error {
		if _, err := fetch(t, home+"api/state", nil); !strings.HasPrefix(fmt.Sprint(err), "403") {
			return fmt.Errorf("it ends with %w", err)
		}
		return nil
	})
}
