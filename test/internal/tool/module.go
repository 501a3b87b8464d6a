package tool

import (
	"encoding/json"
	"os"
	"os/exec"
	"testing"
)

// ModuleFolder returns the source of a module, at the version that a folder of the repository pins. It downloads it if need be.
func ModuleFolder(t testing.TB, pins, module string) string {
	t.Helper()
	cmd := exec.Command("go", "mod", "download", "-json", module)
	cmd.Dir, cmd.Env = InRepository(pins), append(os.Environ(), "GOWORK=off")
	var found struct{ Dir string }
	output, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(output, &found)
	}
	if err != nil {
		t.Fatalf("download %s: %v\n%s", module, err, output)
	}
	return found.Dir
}
