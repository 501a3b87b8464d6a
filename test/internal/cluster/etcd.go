package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// Compact has etcd forget all but the present, as an API server does every five minutes. Lists under way expire.
func (c *Cluster) Compact(ctx context.Context) error {
	// A write of our own makes every earlier read a past one. The key is "compact" in base64.
	revision, err := c.callEtcd(ctx, "put", `{"key": "Y29tcGFjdA=="}`)
	if err != nil {
		return err
	}
	_, err = c.callEtcd(ctx, "compaction", fmt.Sprintf(`{"revision": %q, "physical": true}`, revision))
	return err
}

func (c *Cluster) callEtcd(ctx context.Context, method, body string) (revision string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.etcd+"/v3/kv/"+method, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(response.Body)
		return "", fmt.Errorf("etcd's %s: %s: %s", method, response.Status, text)
	}
	var reply struct{ Header struct{ Revision string } }
	err = json.NewDecoder(response.Body).Decode(&reply)
	return reply.Header.Revision, err
}
