package fakeaws

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// NoCapacity is the code of a stock-out.
const NoCapacity = "InsufficientInstanceCapacity"

const overrides = "LaunchTemplateConfigs.1.Overrides."

type stock struct {
	left, refusals int
	code           string
}

// fleet is what a client token was first used for.
type fleet struct {
	request string
	answer  reply
}

// choice is one of a fleet's overrides.
type choice struct{ kind, zone, subnet, image, capacity string }

// SetStock lets so many more launches succeed whose type/zone/capacity type starts with the prefix, and has the rest fail with the code.
func (c *Cloud) SetStock(prefix string, left int, code string) {
	c.locked(func() { c.stocks[prefix] = &stock{left: left, code: code} })
}

// Refusals counts the fleets that ran out of a stock.
func (c *Cloud) Refusals(prefix string) (count int) {
	c.locked(func() { count = c.stocks[prefix].refusals })
	return count
}

// createFleet honours the token, and goes through the overrides in their order. Moto launches each one's share.
func (c *Cloud) createFleet(call call) reply {
	form, token := call.form, call.form.Get("ClientToken")
	wanted, _ := strconv.Atoi(form.Get("TargetCapacitySpecification.TotalTargetCapacity"))
	switch earlier, repeated := c.fleets[token]; {
	case len(token) > 64 || form.Get("Type") != "instant" || form.Has(overrides+"301.InstanceType") || wanted < 1:
		return call.refusal("InvalidParameterValue", "the token, the type, the capacity or the number of overrides is not valid")
	case repeated && earlier.request != form.Encode():
		return call.refusal("IdempotentParameterMismatch", "The request uses the same client token as a previous, but non-identical request.")
	case repeated:
		return earlier.answer
	}
	capacity := strings.TrimSuffix(form.Get("TargetCapacitySpecification.DefaultTargetCapacityType"), "-capacity")
	launched, failed := element("fleetInstanceSet"), element("errorSet")
	for i := 1; wanted > 0 && form.Has(fmt.Sprint(overrides, i, ".InstanceType")); i++ {
		get := func(name string) string { return form.Get(fmt.Sprint(overrides, i, ".", name)) }
		chosen := choice{get("InstanceType"), get("AvailabilityZone"), get("SubnetId"), get("ImageId"), capacity}
		count, code := c.take(chosen, wanted)
		if count > 0 {
			launched.Children = append(launched.Children, c.launch(call, chosen, count)...)
		}
		if wanted -= count; code != "" {
			failed.Children = append(failed.Children, element("item", text("errorCode", code), text("errorMessage", "no "+chosen.kind+" in "+chosen.zone),
				element("launchTemplateAndOverrides", element("overrides", text("instanceType", chosen.kind), text("subnetId", chosen.subnet)))))
		}
	}
	answer := reply{http.StatusOK, element("CreateFleetResponse", text("fleetId", "fleet-1"), launched, failed).String()}
	c.fleets[token] = fleet{form.Encode(), answer}
	return answer
}

// take returns how many can be had, and if that is too few, why.
func (c *Cloud) take(chosen choice, wanted int) (count int, code string) {
	if free, set := c.free[chosen.subnet]; set && free == 0 {
		return 0, "InsufficientFreeAddressesInSubnet"
	}
	if chosen.capacity == "reserved" {
		r := cmp.Or(c.openReservation(chosen), &reservation{})
		if r.total-r.used < wanted {
			return r.total - r.used, "ReservationCapacityExceeded"
		}
		return wanted, ""
	}
	for prefix, s := range c.stocks {
		if strings.HasPrefix(chosen.kind+"/"+chosen.zone+"/"+chosen.capacity, prefix) {
			count = min(s.left, wanted)
			if s.left -= count; count < wanted {
				s.refusals++
				return count, s.code
			}
		}
	}
	return wanted, ""
}

func (c *Cloud) openReservation(chosen choice) *reservation {
	at := slices.IndexFunc(c.reservations, func(r *reservation) bool { return r.kind == chosen.kind && r.zone == chosen.zone && r.used < r.total })
	if at < 0 || chosen.capacity == "spot" {
		return nil
	}
	return c.reservations[at]
}

// launch returns the items of moto's reply.
func (c *Cloud) launch(call call, chosen choice, count int) []*Element {
	form := maps.Clone(call.form)
	maps.DeleteFunc(form, func(key string, _ []string) bool {
		return strings.HasPrefix(key, overrides) || strings.HasPrefix(key, "ReservedCapacityOptions")
	})
	maps.Copy(form, url.Values{
		overrides + "1.InstanceType": {chosen.kind}, overrides + "1.SubnetId": {chosen.subnet}, overrides + "1.ImageId": {chosen.image},
		"TargetCapacitySpecification.TotalTargetCapacity":       {strconv.Itoa(count)},
		"TargetCapacitySpecification.DefaultTargetCapacityType": {strings.Replace(chosen.capacity, "reserved", "on-demand", 1)},
	})
	call.body = []byte(form.Encode())
	answer := c.pass(call)
	if answer.status != http.StatusOK {
		c.t.Errorf("moto's CreateFleet: %d %.500s", answer.status, answer.body)
	}
	const template = "LaunchTemplateConfigs.1.LaunchTemplateSpecification."
	items := parse(answer.body).At("fleetInstanceSet").Children
	for _, item := range items {
		m := &machine{
			template: form.Get(template + "LaunchTemplateId"), version: form.Get(template + "Version"),
			hidden: c.hiding, reservation: c.openReservation(chosen),
		}
		if m.reservation != nil {
			m.reservation.used++
		}
		id := item.At("instanceIds/item").Text
		c.machines[id], c.launched[id] = m, c.Now()
	}
	return items
}
