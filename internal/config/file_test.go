package config

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
)

const fullFile = `clusterUID: 1234
providers:
  - {type: externalgrpc, address: "127.0.0.1:8086", insecure: true}
planning:
  unneededAfter: 5m
  limits: {nodes: 0, resources: {cpu: 1000, memory: 4Ti}}
  removal:
    maxDrains: 3
    quietHours: [{start: "0 9 * * 1-5", duration: 8h, timeZone: Europe/Oslo}]
  groups:
    - {match: "*", mode: GrowOnly, headroom: 10%}
    - match: gpu
      hourlyPrice: 0
      template: {devices: [{driver: gpu.example.com, count: 8, capacity: {memory: 80Gi}}]}
`

func TestAFileChangesOnlyWhatItSets(t *testing.T) {
	for _, empty := range []string{"", "# nothing\n", "planning:\n", "{}"} {
		if file, err := Parse([]byte(empty)); err != nil || !reflect.DeepEqual(file, &File{Planning: DefaultPlanning()}) {
			t.Errorf("%q: got %+v, %v", empty, file, err)
		}
	}
	file, err := Parse([]byte(fullFile))
	if err != nil {
		t.Fatal(err)
	}
	planning, gpu, cpu := file.Planning, file.Planning.ForGroup("gpu"), file.Planning.Limits.Resources["cpu"]
	if file.ClusterUID != "1234" || planning.UnneededAfter.Duration != 5*time.Minute || planning.ProvisionTimeout.Duration != 15*time.Minute ||
		*planning.Limits.Nodes != 0 || cpu.Value() != 1000 || planning.Removal.MaxDrains.Of(100) != 3 ||
		gpu.Mode != ModeGrowOnly || *gpu.HourlyPrice != 0 || gpu.Headroom.Of(30) != 3 || gpu.Template.Devices[0].Count != 8 {
		t.Errorf("got %+v", file)
	}
}

func TestAWrongSettingIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"planning:\n  unneededAftr: 1m":                                     `unknown key "planning.unneededAftr"`,
		"planning: {unneededAfter: 600}":                                    "planning.unneededAfter: time: missing unit",
		"planning: {unneededAfter: 10 minutes}":                             "planning.unneededAfter: time: unknown unit",
		"planning: {unneededAfter: -1s}":                                    "planning.unneededAfter must not be negative",
		"planning: {provisionTimeout: 0s}":                                  "planning.provisionTimeout must be above zero",
		"planning: {schedulerNames: []}":                                    "planning.schedulerNames must name a scheduler",
		"planning: {limits: {nodes: -1}}":                                   "planning.limits.nodes must not be negative",
		"planning: {removal: {loadBalancerWait: -1s}}":                      "planning.removal.loadBalancerWait must not be negative",
		"planning: {limits: {resources: {cpu: -1}}}":                        `planning.limits.resources["cpu"] must not be negative`,
		"planning: {limits: {resources: {cpu: }}}":                          `planning.limits.resources: "cpu" has no value`,
		"planning: {limits: {resources: {memory: 4GB}}}":                    `planning.limits.resources[memory]: "4GB" is not a quantity`,
		"planning: {limits: {resources: {cpu: '1e-999999999'}}}":            "exponent",
		"planning: {removal: {maxDrains: lots}}":                            "planning.removal.maxDrains: \"lots\" is not a count",
		"planning: {removal: {budgets: [{causes: [drfit], maxDrains: 1}]}}": `did you mean "drift"`,
		"planning: {removal: {budgets: [{match: a}]}}":                      "planning.removal.budgets[0].maxDrains",
		"planning: {removal: {repair: [{condition: A, status: 'True'}]}}":   "planning.removal.repair[0].after",
		"planning: {removal: {repair: [{condition: A, after: 1m}]}}":        "planning.removal.repair[0].status",
		"planning: {removal: {deadlineOverrides: [{cause: age}]}}":          "planning.removal.deadlineOverrides[0].override must list",
		"planning: {removal: {deadlineOverrides: [{override: [x]}]}}":       "planning.removal.deadlineOverrides[0].override[0]",
		"planning: {groups: [{match: a, maxAge: -1h}]}":                     "planning.groups[0].maxAge",
		"planning: {removal: {quietHours: [{start: x, duration: 1h}]}}":     "planning.removal.quietHours[0].start",
		"planning: {groups: [{mode: Full}]}":                                "planning.groups[0].match is required",
		"planning: {groups: [{match: a, mode: observe}]}":                   `planning.groups[0].mode cannot be "observe"; did you mean "Observe"?`,
		"planning: {groups: [{match: a, hourlyPrice: -1}]}":                 "planning.groups[0].hourlyPrice must not be negative",
		"planning: {groups: [{match: a, template: {taints: [{key: k}]}}]}":  "planning.groups[0].template.taints[0].effect",
		"planning: {groups: [{match: a, template: {devices: [{}]}}]}":       "planning.groups[0].template.devices[0].driver is required",
		"providers: [{type: grpc}]":                                         "providers[0].address is required",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}

// A snapshot carries the settings as JSON, so whatever is accepted must be accepted again from that.
func FuzzParse(f *testing.F) {
	f.Add([]byte(fullFile))
	f.Fuzz(func(t *testing.T, data []byte) {
		file, err := Parse(data)
		if err != nil {
			return
		}
		encoded, err := json.Marshal(file)
		if err == nil {
			_, err = Parse(encoded)
		}
		if err != nil {
			t.Errorf("%s: %v", encoded, err)
		}
	})
}
