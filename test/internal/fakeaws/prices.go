package fakeaws

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"
)

// onDemand holds made-up prices for Linux. Windows costs twice as much, and spot a half in zone a and a quarter in zone b.
var onDemand = map[string]float64{
	"m5.large": 0.1, "m5.xlarge": 0.2, "m5a.xlarge": 0.16, "c5.xlarge": 0.18, "m6g.large": 0.08, "g4dn.xlarge": 0.6,
	"t3.large": 0.07, "m5.metal": 4.8, "c3.large": 0.11,
}

// priced returns the types that have a price, or only that one.
func priced(only string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(onDemand)), func(kind string) bool { return only != "" && kind != only })
}

// products answers as the price list does: a type has many entries, and each filter that is left out lets in a dearer one.
func products(call call) reply {
	var request struct {
		Filters []struct{ Field, Value string }
	}
	_ = json.Unmarshal(call.body, &request)
	asked := map[string]string{}
	for _, filter := range request.Filters {
		asked[filter.Field] = filter.Value
	}
	factor := 1.0
	for field, plain := range map[string]string{"regionCode": Region, "operatingSystem": "Linux", "tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used"} {
		if asked[field] != plain {
			factor *= 2
		}
	}
	list := []string{}
	for _, kind := range priced(asked["instanceType"]) {
		list = append(list, fmt.Sprintf(`{"product": {"sku": "A", "attributes": {"instanceType": %q}}, "terms": {
			"OnDemand": {"A.B": {"priceDimensions": {"A.B.C": {"unit": "Hrs", "pricePerUnit": {"USD": "%.10f"}}}}},
			"Reserved": {"A.D": {"priceDimensions": {"A.D.E": {"unit": "Quantity", "pricePerUnit": {"USD": "500"}}}}}}}`, kind, factor*onDemand[kind]))
	}
	body, _ := json.Marshal(struct{ PriceList []string }{list})
	return reply{http.StatusOK, string(body)}
}

func (c *Cloud) spotPrices(call call) reply {
	history := element("spotPriceHistorySet")
	for _, change := range []struct {
		zone  string
		share float64
		age   time.Duration
	}{{"a", 0.5, time.Hour}, {"b", 0.25, time.Hour}, {"a", 0.9, 2 * time.Hour}} {
		for _, kind := range priced(call.form.Get("InstanceType.1")) {
			history.Children = append(history.Children, element("item",
				text("instanceType", kind), text("availabilityZone", Region+change.zone), text("spotPrice", fmt.Sprintf("%f", onDemand[kind]*change.share)),
				text("timestamp", c.Now().Add(-change.age).UTC().Format(time.RFC3339))))
		}
	}
	return reply{http.StatusOK, element("DescribeSpotPriceHistoryResponse", history).String()}
}
