package notice

import (
	"cmp"
	"encoding/json"
	"net/mail"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
)

const (
	spotWarning = 2 * time.Minute
	// spotGrace and maintenanceGrace are how long after its time a notice is still given, as AWS may be late.
	spotGrace        = 10 * time.Minute
	maintenanceGrace = 2 * time.Hour
)

// key tells the notices for one instance apart.
type key struct{ instance, event string }

// entry is what one message says of one instance.
type entry struct {
	cloudprovider.Notice
	sent, expires time.Time
	// withdrawn is set for maintenance that is over or has been called off.
	withdrawn bool
}

// event is EventBridge's envelope, with the details of a spot warning and of an AWS Health event.
type event struct {
	Source string
	Kind   string `json:"detail-type"`
	Time   time.Time
	Detail struct {
		Instance string `json:"instance-id"`

		EventArn, Service, EventTypeCode, EventTypeCategory, StatusCode, StartTime, EndTime string
		AffectedEntities                                                                    []struct{ EntityValue, Status string }
	}
}

// parse returns a message's notices, and whether it is one of the events that such a queue is for.
func parse(body string) (entries map[key]entry, expected bool) {
	var e event
	if json.Unmarshal([]byte(body), &e) != nil || e.Time.IsZero() {
		return nil, false
	}
	switch {
	case e.Source == "aws.ec2" && e.Kind == "EC2 Spot Instance Interruption Warning":
		deadline := e.Time.Add(spotWarning)
		notice := cloudprovider.Notice{Message: "spot interruption", Deadline: deadline}
		return map[key]entry{{instance: e.Detail.Instance}: {Notice: notice, sent: e.Time, expires: deadline.Add(spotGrace)}}, true
	case e.Source == "aws.health" && e.Detail.Service == "EC2" && e.Detail.EventTypeCategory == "scheduledChange":
		return maintenance(e), true
	}
	return nil, e.Source == "aws.ec2" || e.Source == "aws.health"
}

func maintenance(e event) map[key]entry {
	start := cmp.Or(healthTime(e.Detail.StartTime), e.Time)
	end := healthTime(e.Detail.EndTime)
	if end.Before(start) {
		end = start
	}
	name := strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(e.Detail.EventTypeCode, "AWS_EC2_"), "_", " "))
	entries := map[key]entry{}
	for _, entity := range e.Detail.AffectedEntities {
		// An entity is an ID or an ARN.
		instance := entity.EntityValue[strings.LastIndex(entity.EntityValue, "/")+1:]
		entries[key{instance, e.Detail.EventArn}] = entry{
			Notice: cloudprovider.Notice{Message: cmp.Or(name, "scheduled maintenance"), Deadline: start},
			sent:   e.Time, expires: end.Add(maintenanceGrace), withdrawn: e.Detail.StatusCode == "closed" || entity.Status == "RESOLVED",
		}
	}
	return entries
}

// healthTime is zero for what is no time. AWS Health writes them as mail does, with one or two digits for the day.
func healthTime(text string) time.Time {
	if at, err := mail.ParseDate(text); err == nil {
		return at
	}
	at, _ := time.Parse(time.RFC3339, text)
	return at
}
