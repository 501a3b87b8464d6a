// Package clouds tests the providers for real clouds, against stand-ins on this machine.
package clouds

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sidecar"
	"github.com/plimsoll-autoscaler/plimsoll/internal/provider/groupcheck"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
)

// subject calls a provider, and fails the test on any surprise. Where no group is named, it is the one called web.
type subject struct {
	t        *testing.T
	provider cloudprovider.Provider
}

func (s *subject) group(id string) cloudprovider.NodeGroup {
	s.t.Helper()
	groups, err := s.provider.NodeGroups(s.t.Context())
	at := slices.IndexFunc(groups, func(g cloudprovider.NodeGroup) bool { return g.ID == id })
	if at < 0 {
		s.t.Fatalf("group %s is not among the %d listed: %v", id, len(groups), err)
	}
	if err := groupcheck.Group(wire.EncodeGroup(groups[at])); err != nil {
		s.t.Fatalf("group %s makes no sense: %v", id, err)
	}
	return groups[at]
}

func (s *subject) resize(to int) {
	s.t.Helper()
	if err := s.provider.Resize(s.t.Context(), "web", s.group("web").TargetSize, to); err != nil {
		s.t.Fatalf("resize to %d: %v", to, err)
	}
}

func (s *subject) delete(instance string) {
	s.t.Helper()
	if err := s.provider.Delete(s.t.Context(), "web", instance); err != nil {
		s.t.Fatalf("delete %s: %v", instance, err)
	}
}

func (s *subject) expect(want string) {
	s.t.Helper()
	if got := summary(s.group("web")); got != want {
		s.t.Fatalf("the group is %q, want %q", got, want)
	}
}

func (s *subject) await(want string) {
	s.t.Helper()
	await.Equal(s.t, "the group", want, func() string { return summary(s.group("web")) })
}

// summary gives the target, and each instance's state or kind of failure.
func summary(group cloudprovider.NodeGroup) string {
	if group.Err != nil {
		return group.Err.Error()
	}
	var states []string
	for _, instance := range group.Instances {
		state := [...]string{"unknown", "creating", "running", "deleting"}[instance.State]
		if instance.Failure != nil {
			state, _, _ = strings.Cut(instance.Failure.Error(), ":")
		}
		states = append(states, state)
	}
	return fmt.Sprintf("target %d: %s", group.TargetSize, strings.Join(states, ", "))
}

// check returns a line for each finding.
func check(t *testing.T, checker sidecar.Checker) string {
	var lines strings.Builder
	checker.Check(t.Context(), func(subject string, err error) { fmt.Fprintf(&lines, "%s: %v\n", subject, err) })
	return lines.String()
}

// noSecrets is a log that fails the test on a secret.
type noSecrets struct {
	t       *testing.T
	secrets []string
}

func (n noSecrets) Write(line []byte) (int, error) {
	if slices.ContainsFunc(n.secrets, func(secret string) bool { return bytes.Contains(line, []byte(secret)) }) {
		n.t.Errorf("a secret was logged: %s", line)
	}
	return len(line), nil
}

// expectError wants one line with these words, and of this kind unless that is nil.
func expectError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), "\n") {
		t.Errorf("got the error %q, want %v with %q", err, kind, words)
	}
}
