// Package fakeaws is moto, an independent stand-in for AWS, behind a proxy that adds what moto lacks:
// permissions, bounds, activities, stock-outs, client tokens, reservations, prices, lag, throttling and lost replies.
package fakeaws

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

// The account's dummy credentials, its region, and the cluster to which groups belong by default.
const (
	AccessKey    = "DUMMYACCESSKEY"
	SecretKey    = "dummy-secret-key"
	SessionToken = "dummy-session-token"
	Region       = "eu-west-1"
	Cluster      = "shop"
)

// Environment is this process's, with a program's SDK kept to the endpoint and away from any file or service with real credentials.
func Environment(endpoint string) []string {
	return append(slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "AWS_") }),
		"AWS_ENDPOINT_URL="+endpoint, "AWS_REGION="+Region, "AWS_EC2_METADATA_DISABLED=true",
		"AWS_ACCESS_KEY_ID="+AccessKey, "AWS_SECRET_ACCESS_KEY="+SecretKey, "AWS_SESSION_TOKEN="+SessionToken,
		"AWS_CONFIG_FILE="+os.DevNull, "AWS_SHARED_CREDENTIALS_FILE="+os.DevNull)
}

// Cloud is one account. It allows only the actions in the policies that Plimsoll ships.
type Cloud struct {
	// URL is on loopback.
	URL string

	t             testing.TB
	moto, account string
	policy        []string
	skew          atomic.Int64

	mu     sync.Mutex
	calls  map[string]int
	faults []*Fault
	scaling
	compute
}

// A Fault changes the answer to an action, such as "ec2:DescribeInstanceTypes".
type Fault struct {
	Action string
	// With, if set, limits it to the calls that have all of these parameters, each as the end of name=value.
	With []string
	// Skip is how many calls pass first. Times limits how often, and zero means always.
	Skip, Times int
	// Before runs first, and may use the cloud.
	Before func()
	// Code, if set, refuses the call.
	Code string
	// LoseReply carries the call out, and drops the connection.
	LoseReply bool
	// Rewrite changes the body of the reply.
	Rewrite func(string) string
}

type reply struct {
	status int
	body   string
}

var accounts atomic.Int64

func New(t testing.TB) *Cloud {
	t.Helper()
	moto, err := motoAddress()
	if err != nil {
		t.Fatal(err)
	}
	c := &Cloud{t: t, moto: moto, account: fmt.Sprintf("%012d", accounts.Add(1)), calls: map[string]int{}, scaling: newScaling(), compute: newCompute()}
	for _, file := range []string{GroupsPolicy, PoolsPolicy, QueuePolicy} {
		c.policy = append(c.policy, Policy(t, file)...)
	}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// The policies that Plimsoll ships.
const (
	GroupsPolicy = "deploy/aws/policy.json"
	PoolsPolicy  = "deploy/aws/policy-pools.json"
	QueuePolicy  = "deploy/aws/policy-queue.json"
)

// Policy returns the actions that a policy allows, in order.
func Policy(t testing.TB, file string) (actions []string) {
	t.Helper()
	var policy struct{ Statement []struct{ Action []string } }
	content, err := os.ReadFile(tool.InRepository(file))
	if err == nil {
		err = json.Unmarshal(content, &policy)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, statement := range policy.Statement {
		actions = append(actions, statement.Action...)
	}
	return slices.Compact(slices.Sorted(slices.Values(actions)))
}

// Now is the cloud's time, which Advance moves on.
func (c *Cloud) Now() time.Time { return time.Now().Add(time.Duration(c.skew.Load())) }

func (c *Cloud) Advance(d time.Duration) { c.skew.Add(int64(d)) }

// Inject replaces the faults.
func (c *Cloud) Inject(faults ...*Fault) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = faults
}

// Calls counts the calls of each action so far.
func (c *Cloud) Calls() map[string]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.calls)
}

var signatureScope = regexp.MustCompile(`Credential=([^/]*)/\d+/[^/]*/([^/]*)/`)

// call is one request.
type call struct {
	*http.Request
	key, action string
	body        []byte
	form        url.Values
}

func readCall(r *http.Request) call {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		// The caller hung up part way, as one that is stopped does. That is no call at all.
		panic(http.ErrAbortHandler)
	}
	c := call{Request: r, body: body}
	c.form, _ = url.ParseQuery(string(c.body))
	scope := append(signatureScope.FindStringSubmatch(r.Header.Get("Authorization")), "", "", "")
	name := c.form.Get("Action")
	if _, operation, targeted := strings.Cut(r.Header.Get("X-Amz-Target"), "."); targeted {
		name = operation
	}
	if r.Method == http.MethodGet && regexp.MustCompile(`^/clusters/[^/]+/node-groups/[^/]+$`).MatchString(r.URL.Path) {
		name = "DescribeNodegroup"
	}
	c.key, c.action = scope[1], scope[2]+":"+name
	return c
}

// implied returns the further actions that AWS authorizes a call for. Every node's launch template has a role.
func (c call) implied() []string {
	switch {
	case c.action == "ec2:RunInstances":
		return []string{"ec2:CreateTags", "iam:PassRole"}
	case c.action == "ec2:CreateFleet" && !c.form.Has("DryRun"):
		return []string{"ec2:RunInstances", "ec2:CreateTags", "iam:PassRole"}
	case c.form.Get("ResolveAlias") == "true":
		return []string{"ssm:GetParameters"}
	}
	return nil
}

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	call, message := readCall(r), "injected"
	fault := c.note(call.action, string(call.body))
	for _, action := range call.implied() {
		if denial := c.note(action, ""); denial.Code != "" {
			fault.Code, message = denial.Code, "not authorized to perform: "+action
		}
	}
	if fault.Before != nil {
		fault.Before()
	}
	var answer reply
	switch {
	case call.key != AccessKey:
		// AWS quotes the headers of a request whose signature it does not accept.
		answer = call.refusal("SignatureDoesNotMatch", "The Canonical String should have been x-amz-security-token:"+r.Header.Get("X-Amz-Security-Token"))
	case !slices.Contains(c.policy, call.action):
		c.t.Errorf("the policy does not allow %s", call.action)
		answer = call.refusal("AccessDenied", "not in the policy")
	case fault.Code != "":
		answer = call.refusal(fault.Code, message)
	default:
		answer = c.answer(call)
	}
	if fault.LoseReply {
		panic(http.ErrAbortHandler)
	}
	if fault.Rewrite != nil {
		answer.body = fault.Rewrite(answer.body)
	}
	w.Header().Set("Date", c.Now().UTC().Format(http.TimeFormat))
	w.WriteHeader(answer.status)
	_, _ = io.WriteString(w, answer.body)
}

func (c *Cloud) note(action, body string) Fault {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[action]++
	at := slices.IndexFunc(c.faults, func(f *Fault) bool {
		return f.Action == action && !slices.ContainsFunc(f.With, func(parameter string) bool { return !strings.Contains(body+"&", parameter+"&") })
	})
	if at < 0 {
		return Fault{}
	}
	fault := c.faults[at]
	if fault.Skip--; fault.Skip >= 0 {
		return Fault{}
	}
	if fault.Times--; fault.Times == 0 {
		c.faults = slices.Delete(c.faults, at, at+1)
	}
	return *fault
}

// refusal is in the form of the service's protocol.
func (c call) refusal(code, message string) reply {
	status := http.StatusBadRequest
	if code == "InternalFailure" {
		status = http.StatusInternalServerError
	}
	detail := element("Error", text("Code", code), text("Message", message))
	switch service, _, _ := strings.Cut(c.action, ":"); service {
	case "autoscaling":
		return reply{status, element("ErrorResponse", detail).String()}
	case "ec2":
		return reply{status, element("Response", element("Errors", detail)).String()}
	}
	return reply{status, fmt.Sprintf(`{"__type": %q, "message": %q}`, code, message)}
}

func (c *Cloud) answer(call call) reply {
	switch call.action {
	case "pricing:GetProducts":
		return products(call)
	case "ec2:DescribeSpotPriceHistory":
		return c.spotPrices(call)
	case "sqs:ReceiveMessage":
		return c.receive(call)
	}
	if strings.HasPrefix(call.action, "ec2:") && !call.form.Has("DryRun") {
		return c.answerEC2(call)
	}
	if strings.HasPrefix(call.action, "autoscaling:") {
		return c.scale(call)
	}
	return c.pass(call)
}

func (c *Cloud) pass(call call) reply {
	return c.forward(call.Method, call.URL.RequestURI(), call.Header, call.body)
}
