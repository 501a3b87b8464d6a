package notice

import (
	"testing"
	"time"
)

func TestHealthTimes(t *testing.T) {
	want := time.Date(2027, time.June, 5, 15, 10, 9, 0, time.UTC)
	for _, text := range []string{"Sat, 05 Jun 2027 15:10:09 GMT", "Sat, 5 Jun 2027 15:10:09 GMT", "2027-06-05T15:10:09Z"} {
		if got := healthTime(text); !got.Equal(want) {
			t.Errorf("%s: got %s", text, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(`{"source": "aws.ec2", "detail-type": "EC2 Spot Instance Interruption Warning", "time": "2027-01-01T00:00:00Z", "detail": {"instance-id": "i-1"}}`)
	f.Add(`{"source": "aws.health", "time": "2027-01-01T00:00:00Z",
		"detail": {"service": "EC2", "eventTypeCategory": "scheduledChange", "startTime": "soon", "affectedEntities": [{"entityValue": "i-1"}]}}`)
	f.Fuzz(func(t *testing.T, body string) {
		entries, expected := parse(body)
		for _, e := range entries {
			if !expected || e.Message == "" || !e.expires.After(e.Deadline) {
				t.Errorf("got %+v", e)
			}
		}
	})
}
