package cluster

import (
	"context"
	"os/exec"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

// AtLeast tells whether clusters run Kubernetes 1.minor or newer. It needs none to be running, so it can choose flags.
func AtLeast(minor uint) bool { return installed().AtLeast(version.MajorMinor(1, minor)) }

var installed = sync.OnceValue(func() *version.Version {
	path, err := tool.Path(context.Background(), "kube-scheduler")
	if err != nil {
		panic(err)
	}
	output, err := exec.Command(path, "--version").Output()
	if err != nil {
		panic(err)
	}
	return version.MustParseGeneric(strings.TrimPrefix(strings.TrimSpace(string(output)), "Kubernetes "))
})
