package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
)

// MostDevices is the most DRA devices that a node's template may have.
const MostDevices = 4096

// Validate returns an error that starts with the path of the first wrong setting.
func (p *Planning) Validate() error {
	switch {
	case p.UnneededAfter.Duration < 0:
		return errors.New("unneededAfter must not be negative")
	case p.ProvisionTimeout.Duration <= 0:
		return errors.New("provisionTimeout must be above zero")
	case p.BurstHold != nil && (p.BurstHold.Duration < 0 || p.BurstHold.Duration > 45*time.Second):
		return errors.New("burstHold must be from 0s to 45s")
	case len(p.SchedulerNames) == 0:
		return errors.New("schedulerNames must name a scheduler, or no pod would get a node")
	case p.Removal.MinSavingPercent != nil && !(*p.Removal.MinSavingPercent >= 0 && *p.Removal.MinSavingPercent <= 100):
		return errors.New("removal.minSavingPercent must be from 0 to 100")
	case p.Removal.LoadBalancerWait != nil && p.Removal.LoadBalancerWait.Duration < 0:
		return errors.New("removal.loadBalancerWait must not be negative")
	}
	return cmp.Or(
		allPositive(map[string]*metav1.Duration{"unreadyAfter": p.UnreadyAfter, "settleTimeout": p.SettleTimeout, "backoff": p.Backoff}),
		p.Limits.validate(),
		each("removal.quietHours", p.Removal.QuietHours, QuietHours.validate),
		each("removal.budgets", p.Removal.Budgets, Budget.validate),
		each("removal.deadlineOverrides", p.Removal.DeadlineOverrides, DeadlineOverride.validate),
		each("removal.repair", p.Removal.Repair, Repair.validate),
		each("groups", p.Groups, Group.validate),
	)
}

func (g Group) validate() error {
	switch {
	case g.Match == "":
		return errors.New(`match is required; "*" matches every group`)
	case g.HourlyPrice != nil && *g.HourlyPrice < 0:
		return errors.New("hourlyPrice must not be negative")
	case g.BootTime != nil && g.BootTime.Duration < 0:
		return errors.New("bootTime must not be negative")
	case g.MaxAge != nil && g.MaxAge.Duration < 0:
		return errors.New("maxAge must not be negative")
	case g.UnneededAfter != nil && g.UnneededAfter.Duration < 0:
		return errors.New("unneededAfter must not be negative")
	}
	err := cmp.Or(
		allPositive(map[string]*metav1.Duration{"provisionTimeout": g.ProvisionTimeout, "unreadyAfter": g.UnreadyAfter, "settleTimeout": g.SettleTimeout, "backoff": g.Backoff}),
		oneOf("mode", string(cmp.Or(g.Mode, ModeFull)), string(ModeObserve), string(ModeGrowOnly), string(ModeRemoveEmpty), string(ModeFull)),
		each("requirements", g.Requirements, Requirement.validate), each("prices", g.Prices, Price.validate), g.Limits.validate(),
	)
	if err != nil || g.Template == nil {
		return err
	}
	return cmp.Or(
		each("template.taints", g.Template.Taints, Taint.Validate),
		noneNegative("template.allocatable", g.Template.Allocatable, negativeQuantity),
		each("template.devices", g.Template.Devices, DeviceSet.validate),
		noneNegative("template.attachLimits", g.Template.AttachLimits, negativeCount),
	)
}

// Validate returns an error that starts with the name of the wrong field.
func (t Taint) Validate() error {
	if t.Key == "" {
		return errors.New("key is required")
	}
	return oneOf("effect", t.Effect, "NoSchedule", "PreferNoSchedule", "NoExecute")
}

func (d DeviceSet) validate() error {
	switch {
	case d.Driver == "":
		return errors.New("driver is required")
	case d.Count < 1 || d.Count > MostDevices:
		return fmt.Errorf("count must be from 1 to %d", MostDevices)
	}
	return noneNegative("capacity", d.Capacity, negativeQuantity)
}

func oneOf(path, value string, choices ...string) error {
	if slices.Contains(choices, value) {
		return nil
	}
	if nearest := document.Nearest(value, choices); nearest != "" {
		return fmt.Errorf("%s cannot be %q; did you mean %q?", path, value, nearest)
	}
	return fmt.Errorf("%s cannot be %q; it is one of %s", path, value, strings.Join(choices, ", "))
}

func someOf(path string, values []string, choices ...string) error {
	for i, value := range values {
		if err := oneOf(fmt.Sprintf("%s[%d]", path, i), value, choices...); err != nil {
			return err
		}
	}
	return nil
}

func each[T any](path string, items []T, validate func(T) error) error {
	for i, item := range items {
		if err := validate(item); err != nil {
			return fmt.Errorf("%s[%d].%w", path, i, err)
		}
	}
	return nil
}

func noneNegative[T any](path string, values map[string]T, negative func(T) bool) error {
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if negative(values[key]) {
			return fmt.Errorf("%s[%q] must not be negative", path, key)
		}
	}
	return nil
}

// allPositive checks the waits that are set, by key.
func allPositive(waits map[string]*metav1.Duration) error {
	for _, key := range slices.Sorted(maps.Keys(waits)) {
		if wait := waits[key]; wait != nil && wait.Duration <= 0 {
			return fmt.Errorf("%s must be above zero", key)
		}
	}
	return nil
}

func negativeQuantity(q resource.Quantity) bool { return q.Sign() < 0 }

func negativeCount[T int | int32](count T) bool { return count < 0 }
