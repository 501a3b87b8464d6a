package fakeaws

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

// motoAddress starts one moto for all of a test binary's clouds, each of which has its own account. It ends with the binary.
var motoAddress = sync.OnceValues(func() (string, error) {
	ctx := context.Background()
	path, err := tool.Path(ctx, "moto_server")
	if err != nil {
		return "", err
	}
	folder, remove, err := process.TempDir("moto")
	if err != nil {
		return "", err
	}
	address := process.FreeAddress()
	host, port, _ := strings.Cut(address, ":")
	cmd := exec.Command(path, "--host", host, "--port", port)
	cmd.Env = append(Environment("http://"+address), "MOTO_EC2_LOAD_DEFAULT_AMIS=false")
	if running.moto, err = process.Start(cmd, filepath.Join(folder, "log")); err != nil {
		return "", err
	}
	running.remove = remove
	return address, await.Poll(ctx, func() error {
		if err := running.moto.Alive(); err != nil {
			return err
		}
		return process.Listening(address)
	})
})

// running keeps the garbage collector from closing the pipes whose end stops moto and removes its folder.
var running struct {
	moto   *process.Process
	remove func()
}

// motoTurn lets one request at a time through, since moto's state has no locks.
var motoTurn sync.Mutex

// forward sends a request to moto, which tells services and regions apart by the scope of the signature.
func (c *Cloud) forward(method, path string, header http.Header, body []byte) reply {
	request, err := http.NewRequest(method, "http://"+c.moto+path, bytes.NewReader(body))
	if err != nil {
		return reply{http.StatusBadGateway, err.Error()}
	}
	request.Header = header.Clone()
	request.Header.Set("X-Moto-Account-Id", c.account)
	request.Header.Del("Accept-Encoding")
	motoTurn.Lock()
	defer motoTurn.Unlock()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return reply{http.StatusBadGateway, err.Error()}
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return reply{response.StatusCode, string(text)}
}

func signed(service, contentType string) http.Header {
	scope := fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/20260101/%s/%s/aws4_request, SignedHeaders=host, Signature=0", AccessKey, Region, service)
	return http.Header{"Authorization": {scope}, "Content-Type": {contentType}}
}

// Call sends a request such as "autoscaling:EnterStandby" straight to moto, with parameters as name=value.
func (c *Cloud) Call(action string, parameters ...string) *Element {
	c.t.Helper()
	service, name, _ := strings.Cut(action, ":")
	form := url.Values{"Action": {name}, "Version": {map[string]string{"autoscaling": "2011-01-01", "ec2": "2016-11-15"}[service]}}
	for _, parameter := range parameters {
		key, value, _ := strings.Cut(parameter, "=")
		form.Set(key, value)
	}
	answer := c.forward(http.MethodPost, "/", signed(service, "application/x-www-form-urlencoded"), []byte(form.Encode()))
	if answer.status != http.StatusOK {
		c.t.Errorf("%s: %d %.500s", action, answer.status, answer.body)
	}
	return parse(answer.body)
}

// Post sends JSON straight to moto's EKS.
func (c *Cloud) Post(path, body string) {
	c.t.Helper()
	if answer := c.forward(http.MethodPost, path, signed("eks", "application/json"), []byte(body)); answer.status != http.StatusOK {
		c.t.Errorf("%s: %d %.500s", path, answer.status, answer.body)
	}
}

// Group is an Auto Scaling group to create. It gets a launch template of its own name.
type Group struct {
	Name, Type string
	// Max defaults to 10.
	Min, Size, Max int
	// Zones holds a letter for each, and defaults to "a".
	Zones string
	// Tags are key=value. Without any, the group is the cluster's.
	Tags     []string
	UserData string
	// Template holds further parameters under LaunchTemplateData, and More further ones of the group.
	Template, More []string
}

// ClusterTags are those by which Cluster Autoscaler finds the groups of Cluster.
func ClusterTags(more ...string) []string {
	return append([]string{"k8s.io/cluster-autoscaler/enabled=true", "k8s.io/cluster-autoscaler/" + Cluster + "=owned"}, more...)
}

// Add creates a group whose first instances are in service.
func (c *Cloud) Add(g Group) {
	c.t.Helper()
	c.AddTemplate(g.Name, append([]string{"InstanceType=" + g.Type, "UserData=" + base64.StdEncoding.EncodeToString([]byte(g.UserData))}, g.Template...)...)
	if g.Max == 0 {
		g.Max = 10
	}
	if g.Zones == "" {
		g.Zones = "a"
	}
	if g.Tags == nil {
		g.Tags = ClusterTags()
	}
	group := append(slices.Clone(g.More), "AutoScalingGroupName="+g.Name, "MinSize="+strconv.Itoa(g.Min), "MaxSize="+strconv.Itoa(g.Max), "DesiredCapacity="+strconv.Itoa(g.Size))
	if more := strings.Join(g.More, " "); !strings.Contains(more, "LaunchTemplateName") && !strings.Contains(more, "LaunchConfigurationName") {
		group = append(group, "LaunchTemplate.LaunchTemplateName="+g.Name, "LaunchTemplate.Version=$Latest")
	}
	for i, zone := range g.Zones {
		group = append(group, fmt.Sprintf("AvailabilityZones.member.%d=%s%c", i+1, Region, zone))
	}
	for i, tag := range g.Tags {
		key, value, _ := strings.Cut(tag, "=")
		member := fmt.Sprintf("Tags.member.%d.", i+1)
		group = append(group, member+"Key="+key, member+"Value="+value, member+"PropagateAtLaunch=false", member+"ResourceId="+g.Name, member+"ResourceType=auto-scaling-group")
	}
	c.Call("autoscaling:CreateAutoScalingGroup", group...)
}
