package clouds

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/tool"
)

const module = "github.com/plimsoll-autoscaler/plimsoll/"

// sdks holds the start of each cloud's import paths.
var sdks = map[string]string{"aws": "github.com/aws/", "hetzner": "github.com/hetznercloud/"}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	list := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	list.Dir = tool.InRepository(".")
	output, err := list.Output()
	if err != nil {
		t.Fatalf("%s: %v", list, err)
	}
	return strings.Fields(string(output))
}

func TestEachProgramLinksOnlyItsOwnSDK(t *testing.T) {
	t.Parallel()
	for _, program := range goList(t, "./cmd/...") {
		linked := goList(t, "-deps", program)
		for cloud, sdk := range sdks {
			links := slices.ContainsFunc(linked, func(path string) bool { return strings.HasPrefix(path, sdk) })
			if own := strings.HasSuffix(program, "-"+cloud); links != own {
				t.Errorf("%s links %s: %t, want %t", program, sdk, links, own)
			}
		}
	}
}

func TestProvidersImportOnlyWhatAnIntegratorCan(t *testing.T) {
	t.Parallel()
	for cloud := range sdks {
		for _, path := range goList(t, "-f", `{{join .Imports " "}}`, "./cmd/plimsoll-"+cloud, "./cloudprovider/"+cloud+"/...") {
			if strings.HasPrefix(path, module) && strings.Contains(path, "/internal/") && !strings.HasPrefix(path, module+"cloudprovider/"+cloud+"/") {
				t.Errorf("the provider for %s imports %s", cloud, path)
			}
		}
	}
}
