package whatif

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"sigs.k8s.io/yaml"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

var testTime = time.Date(2026, 1, 5, 12, 0, 0, 0, time.UTC)

func readFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func assemble(files ...string) (*plimsollv1.Snapshot, []string, error) {
	in := input{namespace: "default"}
	for _, file := range files {
		if err := in.read("in.yaml", []byte(file)); err != nil {
			return nil, nil, err
		}
	}
	snapshot, err := in.snapshot(testTime)
	return snapshot, in.notes, err
}

func mustAssemble(t *testing.T, files ...string) *plimsollv1.Snapshot {
	t.Helper()
	snapshot, _, err := assemble(files...)
	if err != nil {
		t.Fatal(err)
	}
	return snapshot
}

// manifest is a workload whose pods ask for that much CPU. Spec and podSpec are further keys, in flow style.
func manifest(kind, name, cpu, spec, podSpec string) string {
	group := "apps"
	if kind == "Job" {
		group = "batch"
	}
	return fmt.Sprintf(`apiVersion: %s/v1
kind: %s
metadata: {name: %s}
spec: {template: {metadata: {labels: {app: %[3]s}}, spec: {containers: [{name: app, resources: {requests: {cpu: %s}}}], %s}}, %s}
`, group, kind, name, cpu, podSpec, spec)
}

const barePod = `apiVersion: v1
kind: Pod
metadata:
  name: once
spec:
  containers:
  - name: app
    resources:
      limits:
        cpu: 2
`

func TestEveryWayOfSavingGivesTheSameSnapshot(t *testing.T) {
	deployment := manifest("Deployment", "api", "2", "replicas: 3", "")
	clean := deployment + "---\n" + barePod
	asJSON := func(text string) string {
		data, err := yaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		return string(data)
	}
	item := func(text string) string {
		return "- " + strings.ReplaceAll(strings.TrimSpace(text), "\n", "\n  ") + "\n"
	}
	list := "apiVersion: v1\nkind: List\nitems:\n" + item(deployment) + item(barePod)
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	want := mustAssemble(t, clean)
	if len(want.GetCluster().GetPods()) != 1 || want.GetCluster().GetWorkloads()[0].GetSpecifiedReplicas() != 3 {
		t.Fatalf("the clean file gives %v", want)
	}
	for name, files := range map[string][]string{
		"CRLF":             {crlf},
		"byte-order mark":  {"\uFEFF" + clean},
		"PowerShell":       {wide},
		"empty documents":  {"---\n# Source: chart\n---\n" + clean + "---\n...\n", ""},
		"two files":        {barePod, deployment},
		"given twice":      {clean, clean},
		"JSON stream":      {asJSON(deployment) + "\n" + asJSON(barePod)},
		"List":             {list},
		"JSON List":        {asJSON(list)},
		"JSON array":       {"[" + asJSON(deployment) + "," + asJSON(barePod) + "]"},
		"PodList":          {deployment, "apiVersion: v1\nkind: PodList\nitems:\n" + item(strings.SplitN(barePod, "\n", 3)[2])},
		"with other kinds": {clean + "---\n{apiVersion: v1, kind: Service, metadata: {name: api}}\n---\n{apiVersion: example.com/v1, kind: Shelf, items: [1]}"},
	} {
		if got := mustAssemble(t, files...); !proto.Equal(got, want) {
			t.Errorf("%s: got %v\nwant %v", name, got, want)
		}
	}
}

func TestBadInputNamesItsPlaceAndCause(t *testing.T) {
	swap := func(from, to string) string { return strings.Replace(barePod, from, to, 1) }
	for text, want := range map[string]string{
		"":                                  "the input is empty",
		swap("resources", "resorces"):       `in.yaml: line 1: unknown field "spec.containers[0].resorces"`,
		swap("cpu: 2", "cpu: two"):          "in.yaml: line 1: spec.containers[0].resources.limits.cpu: quantities must",
		swap("cpu: 2", "cpu: '1e-9999999'"): "absurd exponent",
		`{apiVersion: v1, kind: Node, metadata: {uid: a}, status: {allocatable: {cpu: "1e-9999999"}}}`: "absurd exponent",
		swap("Pod", "Pdo"):                `line 1: v1 has no kind "Pdo"; did you mean "Pod"?`,
		swap("v1", "apps/v1"):             `apps/v1 has no kind "Pod"`,
		swap("kind", "knid"):              `line 1: the object has no "kind"`,
		swap("apiVersion", "apiversion"):  `unknown field "apiversion"`,
		swap("name: once", "labels: {}"):  "the Pod has no metadata.name",
		"replicaCount: 3":                 "not a Kubernetes object",
		"\x1f\x8b\x08":                    "in.yaml is compressed",
		"just words":                      "not a Kubernetes object",
		`{"version": 2, "cluster": {}}`:   "has version 2, and this release of plimsoll reads version 1",
		`{"version": 1, "cluster": {"nod`: "cut off",
		`{"version": 1, "cluster": 7}`:    "not a valid Snapshot",
		`{"groups": [{"minsize": 1}]}`:    "minsize",

		manifest("Deployment", "api", "1", "replicas: -1", ""):                                                       "asks for -1 pods",
		"{\"version\": 1, \"cluster\": {}}\n{\"version\": 1, \"cluster\": {}}":                                       "line 2: this is a second snapshot",
		"{\"kind\": \"List\", \"items\": [\n{\"apiVersion\": \"v1\", \"kind\": \"Pod\",\n\"spce\": {}}]}":            `line 2: unknown field "spce"`,
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {template: {labels: {app: misplaced}}}}": `unknown field "spec.template.labels"`,
	} {
		if _, _, err := assemble(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
}

func TestWhatIsLeftOutIsNoted(t *testing.T) {
	for text, want := range map[string]string{
		"{apiVersion: cert-manager.io/v1, kind: Issuer}": "Not counted: 1 Issuer",
		`{"version": "1", "cluster": {}, "newer": 1}`:    "fields that this release does not know",
		"# helm failed":                  "in.yaml, which is empty",
		barePod + "  nodeName: unlisted": "such as unlisted",
	} {
		if _, notes, err := assemble(barePod, text); err != nil || len(notes) != 1 || !strings.Contains(notes[0], want) {
			t.Errorf("%q: notes %q, error %v", text, notes, err)
		}
	}
}

func TestFoldersAreReadAtAnyDepth(t *testing.T) {
	folder := t.TempDir()
	for name, text := range map[string]string{
		"a.yaml": manifest("Deployment", "a", "1", "", ""), "deep/er/b.YML": manifest("Deployment", "b", "1", "", ""),
		"README.md": "words", ".github/ci.yaml": "on: push",
	} {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := Save(path, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	in := input{namespace: "shop"}
	for _, path := range []string{folder, StandardInput} {
		if err := in.readPath(path, strings.NewReader(barePod)); err != nil {
			t.Fatal(err)
		}
	}
	var keys []string
	for _, o := range in.objects {
		keys = append(keys, keyOf(o))
	}
	if want := []string{"Deployment/shop/a", "Deployment/shop/b", "Pod/shop/once"}; !slices.Equal(keys, want) {
		t.Errorf("read %v, want %v", keys, want)
	}
}

func TestGroupsAreInferredOnlyFromLabels(t *testing.T) {
	listing := readFile(t, "testdata/listing.yaml")
	zoned := strings.NewReplacer("hostname: node-a", "hostname: node-a, topology.kubernetes.io/zone: a", "hostname: node-b", "hostname: node-b, topology.kubernetes.io/zone: b")
	for _, c := range []struct{ listing, label, want string }{
		{listing, "", "workers=2 "},
		{listing, "kubernetes.io/os", "linux=2 "},
		{zoned.Replace(listing), "", "workers=2 "},
		{strings.ReplaceAll(zoned.Replace(listing), "eks.amazonaws.com/nodegroup", "cloud.google.com/gke-nodepool"), "", "workers/a=1 workers/b=1 "},
		{listing, "pool", "no Node has the label pool"},
		{strings.ReplaceAll(listing, "eks.", "other."), "", "no node groups are known"},
	} {
		snapshot, notes, err := Load(t.Context(), []string{StandardInput}, strings.NewReader(c.listing), Options{GroupLabel: c.label}, testTime)
		var got string
		if err != nil {
			got, _, _ = strings.Cut(err.Error(), ":")
		} else if len(notes) != 1 || !strings.Contains(notes[0], "inferred") {
			t.Errorf("the notes are %q", notes)
		}
		for _, group := range snapshot.GetGroups() {
			got += fmt.Sprintf("%s=%d ", group.GetId(), group.GetTargetSize())
		}
		if got != c.want {
			t.Errorf("label %q: got %q, want %q", c.label, got, c.want)
		}
	}
}

func FuzzInput(f *testing.F) {
	for _, seed := range []string{
		barePod, readFile(f, "testdata/listing.yaml"), `{"version": 1, "cluster": {"nodes": [{"name": "a"}]}}`, `{"groups": [{"id": "a"}]}`,
		manifest("DaemonSet", "agent", "1", "", ""), manifest("StatefulSet", "db", "1", "volumeClaimTemplates: [{metadata: {name: data}}]", ""),
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if snapshot, _, err := assemble(text, barePod); err == nil && len(snapshot.GetCluster().GetPods()) == 0 {
			t.Errorf("the pod after %q was lost", text)
		}
	})
}
