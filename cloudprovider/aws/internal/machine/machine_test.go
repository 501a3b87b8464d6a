package machine

import (
	"encoding/base64"
	"testing"
)

func limitIn(text string) int { return MaxPodsIn(base64.StdEncoding.EncodeToString([]byte(text))) }

func TestThePodLimitIsFoundInEachImagesUserData(t *testing.T) {
	for text, want := range map[string]int{
		"bootstrap.sh shop --use-max-pods false --kubelet-extra-args '--node-labels=a=b --max-pods=58'": 58,
		`--kubelet-extra-args="--max-pods 17"`:                                                          17,
		"spec:\r\n  kubelet:\r\n    config:\r\n      maxPods: 110":                                      110,
		`{"kubelet": {"maxPods":250}}`:                                                                  250,
		"[settings.kubernetes]\nmax-pods = 44\n":                                                        44,
		"maxPods: 29\n---\nmaxPods: 110\n":                                                              110,
		"# maxPods: 110\n":                                                                              0,
		"--max-pods=$LIMIT":                                                                             0,
		"maxPodsExpression: 30":                                                                         0,
	} {
		if got := limitIn(text); got != want {
			t.Errorf("%q: got %d, want %d", text, got, want)
		}
	}
}

func TestManagedNodeGroupsCapThePods(t *testing.T) {
	for _, test := range []struct {
		machine Machine
		want    int
	}{
		{Machine{Type: Type{CPUs: 16, Interfaces: 8, Addresses: 30}}, 234},
		{Machine{Type: Type{CPUs: 16, Interfaces: 8, Addresses: 30}, Managed: true}, 110},
		{Machine{Type: Type{CPUs: 96, Interfaces: 15, Addresses: 50}, Managed: true}, 250},
		{Machine{Type: Type{CPUs: 2, Interfaces: 3, Addresses: 10}, Managed: true}, 29},
	} {
		if got := test.machine.pods(); got != test.want {
			t.Errorf("%+v: got %d", test, got)
		}
	}
}

func FuzzMaxPodsIn(f *testing.F) {
	f.Add("--max-pods=58")
	f.Fuzz(func(t *testing.T, text string) {
		if got := limitIn(text); got < 0 || got > 9999 || limitIn(text+"\nmaxPods: 7\n") != 7 {
			t.Errorf("%q: got %d", text, got)
		}
	})
}
