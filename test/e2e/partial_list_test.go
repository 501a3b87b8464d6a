package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// Without its watch cache the API server reads each page from etcd, as older ones always do.
func TestTheSnapshotIsWholeThoughEtcdIsCompactedBetweenPages(t *testing.T) {
	t.Parallel()
	const pods = 600
	c := cluster.New(t, cluster.Options{
		NoControllerManager: true, NoScheduler: true, NoKubelets: true,
		APIServerFlags: []string{"--feature-gates=WatchList=false", "--watch-cache=false"},
	})
	for i := range pods {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: fmt.Sprint("pod-", i)},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "app"}}},
		}
		if err := c.Objects.Create(t.Context(), pod); err != nil {
			t.Fatal(err)
		}
	}
	backend := newScriptedBackend(t)
	kubeconfig, expired := compactBeforeSecondPage(t, c)
	plimsoll.Control(t, c, backend.address, "--kubeconfig="+kubeconfig, "--namespace="+plimsoll.Namespace)
	backend.awaitSnapshot(t, nil)

	sent := 0
	for _, message := range backend.messages() {
		if message.GetSnapshotEnd() != nil {
			break
		}
		sent += len(message.GetChanges().GetPods())
	}
	if !expired.Load() {
		t.Error("no page expired")
	}
	if sent != pods {
		t.Errorf("the snapshot has %d of %d pods", sent, pods)
	}
}

// compactBeforeSecondPage returns a kubeconfig for a proxy of the API server, and whether that has let a page of pods expire.
func compactBeforeSecondPage(t *testing.T, c *cluster.Cluster) (kubeconfig string, expired *atomic.Bool) {
	target, err := url.Parse(c.Config.Host)
	if err != nil {
		t.Fatal(err)
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	if proxy.Transport, err = rest.TransportFor(c.Config); err != nil {
		t.Fatal(err)
	}
	laterPage := func(r *http.Request) bool { return r.URL.Path == "/api/v1/pods" && r.URL.Query().Has("continue") }
	expired = &atomic.Bool{}
	proxy.ModifyResponse = func(response *http.Response) error {
		if laterPage(response.Request) && response.StatusCode == http.StatusGone {
			expired.Store(true)
		}
		return nil
	}
	compact := sync.OnceValue(func() error { return c.Compact(t.Context()) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if laterPage(r) && compact() != nil {
			t.Error(compact())
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)

	kubeconfig = filepath.Join(t.TempDir(), "kubeconfig")
	text := "current-context: c\ncontexts: [{name: c, context: {cluster: c}}]\nclusters: [{name: c, cluster: {server: '" + server.URL + "'}}]"
	if err := os.WriteFile(kubeconfig, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return kubeconfig, expired
}
