package whatif

import (
	"strings"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func planFor(t *testing.T, snapshot *plimsollv1.Snapshot) (ordered int32, report *plimsollv1.Report) {
	t.Helper()
	reply, err := Plan(t.Context(), snapshot, &plimsollv1.GetPlanRequest{})
	if err != nil {
		t.Fatal(err)
	}
	for _, resize := range reply.GetPlan().GetResizes() {
		ordered += resize.GetTargetSize() - resize.GetFromSize()
	}
	return ordered, reply.GetReport()
}

// The file was saved by a running backend. Never change it: every later release must still read it.
func TestASnapshotOfVersion1StaysReadable(t *testing.T) {
	snapshot, notes, err := assemble(readFile(t, "testdata/snapshot-v1.json"), manifest("Deployment", "more", "15", "replicas: 4", ""))
	if err != nil || len(notes) > 0 {
		t.Fatalf("error %v, notes %q", err, notes)
	}
	ordered, report := planFor(t, snapshot)
	totals, blocked := report.GetTotals(), display.Blocked(report)
	if ordered != 4 || totals.GetNodes() != 6 || totals.GetPods() != 19 || len(blocked) != 1 || blocked[0].GetPods()[0] != "shop/reindex" {
		t.Errorf("%d nodes ordered; totals %v; blocked %v", ordered, totals, blocked)
	}
}

// The listing has two 4-CPU nodes with 1 CPU free on each.
func TestAddedObjectsCountAsTheirControllersWouldMakeThem(t *testing.T) {
	const (
		ownClaims    = "replicas: 3, volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
		mountsClaim  = "volumes: [{name: data, persistentVolumeClaim: {claimName: shared}}]"
		claim        = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: shared}, spec: {accessModes: [ReadWriteMany]}}"
		hpa          = "{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {kind: Deployment, name: api}, minReplicas: 6, maxReplicas: 9}}"
		limitRange   = "{apiVersion: v1, kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, defaultRequest: {memory: 9Gi}}]}}"
		quota        = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: '4'}}, status: {used: {pods: '2'}}}"
		fullQuota    = "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}, spec: {hard: {pods: '3', requests.cpu: '6'}}, status: {used: {pods: '2', requests.cpu: '6'}}}"
		cronJob      = "{apiVersion: batch/v1, kind: CronJob, metadata: {name: c}, spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, resources: {requests: {cpu: 4}}}]}}}}}}"
		defaultClass = `{apiVersion: storage.k8s.io/v1, kind: StorageClass, provisioner: csi.example.com, volumeBindingMode: WaitForFirstConsumer,
			metadata: {name: fast, annotations: {storageclass.kubernetes.io/is-default-class: "true"}}`
		elsewhere = ", allowedTopologies: [{matchLabelExpressions: [{key: topology.kubernetes.io/zone, values: [elsewhere]}]}]"
	)
	storedHPA := strings.NewReplacer("spec:", "metadata: {uid: a}, spec:", "minReplicas: 6", "minReplicas: 8").Replace(hpa)
	listing := readFile(t, "testdata/listing.yaml")
	for name, c := range map[string]struct {
		added            []string
		ordered, blocked int32
	}{
		"nothing":                        {},
		"a Deployment":                   {added: []string{manifest("Deployment", "api", "2", "replicas: 6", "")}, ordered: 3},
		"a Deployment that fits":         {added: []string{manifest("Deployment", "api", "1", "replicas: 2", "")}},
		"a Deployment with an HPA":       {added: []string{manifest("Deployment", "api", "2", "", ""), hpa}, ordered: 3},
		"an HPA that is edited":          {added: []string{manifest("Deployment", "api", "2", "", ""), storedHPA, hpa}, ordered: 3},
		"an HPA before its old self":     {added: []string{manifest("Deployment", "api", "2", "", ""), hpa, storedHPA}, ordered: 3},
		"an HPA for what runs":           {added: []string{strings.Replace(hpa, "name: api", "name: web", 1)}, ordered: 4},
		"a Deployment under a quota":     {added: []string{manifest("Deployment", "api", "2", "replicas: 20", ""), quota}, ordered: 1, blocked: 18},
		"replaced pods free their quota": {added: []string{manifest("Deployment", "web", "2", "replicas: 4", ""), fullQuota}, blocked: 1},
		"a LimitRange's defaults":        {added: []string{manifest("Deployment", "api", "2", "replicas: 4", ""), limitRange}, ordered: 4},
		"a Deployment too large":         {added: []string{manifest("Deployment", "api", "6", "replicas: 2", "")}, blocked: 2},
		"a Deployment with a new claim":  {added: []string{manifest("Deployment", "api", "2", "replicas: 4", mountsClaim), claim}, ordered: 2},
		"a Deployment with no claim":     {added: []string{manifest("Deployment", "api", "2", "replicas: 4", mountsClaim)}, blocked: 4},
		"the same Deployment again":      {added: []string{manifest("Deployment", "web", "3", "", "")}},
		"more replicas":                  {added: []string{manifest("Deployment", "web", "3", "replicas: 5", "")}, ordered: 3},
		"smaller replicas":               {added: []string{manifest("Deployment", "web", "2", "replicas: 6", "")}, ordered: 1},
		"fewer replicas make room":       {added: []string{manifest("Deployment", "web", "3", "replicas: 1", ""), barePod}},
		"a bare pod":                     {added: []string{barePod}, ordered: 1},
		"a Job":                          {added: []string{manifest("Job", "j", "4", "parallelism: 5, completions: 3", "")}, ordered: 3},
		"a suspended Job":                {added: []string{manifest("Job", "j", "4", "suspend: true", "")}},
		"a CronJob":                      {added: []string{cronJob}, ordered: 1},
		"a StatefulSet":                  {added: []string{manifest("StatefulSet", "db", "3", "replicas: 3", "")}, ordered: 3},
		"a StatefulSet with claims":      {added: []string{manifest("StatefulSet", "db", "3", ownClaims, "")}, ordered: 3},
		"claims of a known class":        {added: []string{manifest("StatefulSet", "db", "3", ownClaims, ""), defaultClass + "}"}, ordered: 3},
		"claims for another zone":        {added: []string{manifest("StatefulSet", "db", "3", ownClaims, ""), defaultClass + elsewhere + "}"}, blocked: 3},
		"a DaemonSet alone":              {added: []string{manifest("DaemonSet", "agent", "1", "", "")}},
		"a DaemonSet takes room on old and new nodes": {
			added: []string{manifest("DaemonSet", "agent", "1", "", ""), manifest("Deployment", "api", "1", "replicas: 12", "")}, ordered: 4,
		},
		"a DaemonSet for other nodes": {
			added: []string{manifest("DaemonSet", "agent", "1", "", "nodeSelector: {gpu: 'yes'}"), manifest("Deployment", "api", "1", "replicas: 14", "")}, ordered: 3,
		},
	} {
		t.Run(name, func(t *testing.T) {
			fromListing := mustAssemble(t, append([]string{listing}, c.added...)...)
			saved, err := display.JSON(mustAssemble(t, listing))
			if err != nil || strings.Contains(string(saved), "hunter2") {
				t.Fatalf("the snapshot (%v): %s", err, saved)
			}
			for _, snapshot := range []*plimsollv1.Snapshot{fromListing, mustAssemble(t, append([]string{string(saved)}, c.added...)...)} {
				if err := new(input).inferGroups(snapshot, ""); err != nil {
					t.Fatal(err)
				}
				ordered, report := planFor(t, snapshot)
				var blocked int32
				for _, waiting := range display.Blocked(report) {
					blocked += waiting.GetCount()
				}
				if ordered != c.ordered || blocked != c.blocked {
					t.Errorf("%d nodes ordered and %d pods blocked, want %d and %d: %v", ordered, blocked, c.ordered, c.blocked, report.GetWaiting())
				}
			}
		})
	}
}

func TestPlanSaysWhatACatalogueWillSell(t *testing.T) {
	snapshot, _, err := assemble(readFile(t, "../../../../examples/what-if/catalogue.yaml"),
		manifest("Deployment", "api", "4", "replicas: 4", ""), manifest("Deployment", "huge", "20", "replicas: 1", ""))
	if err != nil {
		t.Fatal(err)
	}
	reply, err := Plan(t.Context(), snapshot, &plimsollv1.GetPlanRequest{})
	if err != nil {
		t.Fatal(err)
	}
	text := display.WhatIf(reply, display.Style{}) + display.Status(reply, display.Style{})
	for _, want := range []string{
		"2 nodes would be ordered, for 0.26 an hour", "general: standard-8/spot", "general: memory-8/spot", "Offerings of general: 4 listed, 4 usable",
		"standard-16 in general has 16 after DaemonSets; 3 more offerings refused",
	} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
}
