package stored

import (
	"encoding/json"
	"testing"
)

// firstRelease has every field that the first release wrote and that has since moved.
const firstRelease = `{
"lessons": {
  "groups": {"spot": {"bootTime": 5000000000, "backoff": {
    "failures": 2, "failedAt": "2026-01-01T10:00:00Z", "until": "2026-01-01T10:10:00Z", "message": "sold out", "refused": "2026-01-01T09:59:00Z"}}},
  "distrusted": {"odd": {"node": "n1", "message": "refused", "until": "2026-01-01T13:00:00Z"}},
  "replacements": [{"nodes": ["n2", "n3"], "stage": "ordered", "since": "2026-01-01T09:00:00Z", "with": "1 node of spot", "saving": 0.5, "topUps": 1, "demand": 7}]},
"timers": {
  "groups": {"spot": {"built": 2, "unbuilt": 1, "surplusSince": "2026-01-01T10:01:00Z", "layouts": [[{"need": "9", "count": 3}]]}},
  "candidates": [{"node": "n4", "uid": "u4", "since": "2026-01-01T09:30:00Z", "evictions": 2, "started": true}],
  "setbacks": {"n5": {"count": 3, "until": "2026-01-01T11:00:00Z", "message": "vetoed"}},
  "futile": {"demand": 7, "groups": {"spot": {"removedAt": "2026-01-01T09:58:00Z", "open": true, "count": 2}}, "calledOff": {"n6": true}}}}`

const replaced = `{"cause": "cheaper", "nodes": [{"name": "n2"}, {"name": "n3"}], "phase": "ordered", "since": "2026-01-01T09:00:00Z",
  "with": "1 node of spot", "saving": 0.5, "topUps": 1, "demand": 7}`

const migrated = `{
"lessons": {
  "groups": {"spot": {"bootTime": 5000000000, "refused": "2026-01-01T09:59:00Z"}},
  "retries": [
    {"action": "grow", "scope": "spot", "count": 2, "time": "2026-01-01T10:00:00Z", "until": "2026-01-01T10:10:00Z", "expires": "2026-01-01T13:10:00Z", "message": "sold out"},
    {"action": "place", "scope": "odd", "count": 1, "until": "2026-01-01T13:00:00Z", "expires": "2026-01-01T13:00:00Z", "message": "refused", "node": "n1"}],
  "commands": [` + replaced + `]},
"timers": {
  "groups": {"spot": {"built": 2, "unbuilt": 1}},
  "orders": {"spot": {"surplusSince": "2026-01-01T10:01:00Z", "layouts": [[{"need": "9", "count": 3}]]}},
  "retries": [
    {"action": "remove", "scope": "n5", "count": 3, "until": "2026-01-01T11:00:00Z", "expires": "2026-01-01T14:00:00Z", "message": "vetoed"},
    {"action": "replace", "scope": "n6", "count": 1, "until": "9000-01-01T00:00:00Z", "expires": "9000-01-01T00:00:00Z", "under": {}},
    {"action": "shrink", "scope": "spot", "count": 2, "until": "9000-01-01T00:00:00Z", "expires": "9000-01-01T00:00:00Z", "under": {}}],
  "commands": [` + replaced + `,
    {"cause": "unneeded", "nodes": [{"name": "n4", "uid": "u4"}], "phase": "draining", "since": "2026-01-01T09:30:00Z", "evictions": 2}],
  "shrinks": {"spot": {"removedAt": "2026-01-01T09:58:00Z", "open": true, "before": {"demand": 7}}},
  "demand": 7}}`

func TestMemoryOfEachReleaseReadsTheSame(t *testing.T) {
	want, err := json.Marshal(json.RawMessage(migrated))
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{"the first release": firstRelease, "this release": migrated} {
		memory, err := ReadMemory(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := json.Marshal(memory); string(got) != string(want) {
			t.Errorf("%s reads as\n%s\nwant\n%s", name, got, want)
		}
	}
}
