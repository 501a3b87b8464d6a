package fakeaws

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// onDemand holds made-up prices for Linux. Windows costs twice as much, and spot a half in zone a and a quarter in zone b.
var onDemand = map[string]float64{"m5.large": 0.1, "m5.xlarge": 0.2, "m5a.xlarge": 0.16, "c5.xlarge": 0.18, "m6g.large": 0.08, "g4dn.xlarge": 0.6}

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
	price, sold := onDemand[asked["instanceType"]]
	for field, plain := range map[string]string{"regionCode": Region, "operatingSystem": "Linux", "tenancy": "Shared", "preInstalledSw": "NA", "capacitystatus": "Used"} {
		if asked[field] != plain {
			price *= 2
		}
	}
	list := []string{}
	if sold {
		list = append(list, fmt.Sprintf(`{"product": {"sku": "A"}, "terms": {
			"OnDemand": {"A.B": {"priceDimensions": {"A.B.C": {"unit": "Hrs", "pricePerUnit": {"USD": "%.10f"}}}}},
			"Reserved": {"A.D": {"priceDimensions": {"A.D.E": {"unit": "Quantity", "pricePerUnit": {"USD": "500"}}}}}}}`, price))
	}
	body, _ := json.Marshal(struct{ PriceList []string }{list})
	return reply{http.StatusOK, string(body)}
}

func (c *Cloud) spotPrices(call call) reply {
	history, kind := element("spotPriceHistorySet"), call.form.Get("InstanceType.1")
	for _, change := range []struct {
		zone  string
		share float64
		age   time.Duration
	}{{"a", 0.5, time.Hour}, {"b", 0.25, time.Hour}, {"a", 0.9, 2 * time.Hour}} {
		history.Children = append(history.Children, element("item",
			text("instanceType", kind), text("availabilityZone", Region+change.zone), text("spotPrice", fmt.Sprintf("%f", onDemand[kind]*change.share)),
			text("timestamp", c.Now().Add(-change.age).UTC().Format(time.RFC3339))))
	}
	return reply{http.StatusOK, element("DescribeSpotPriceHistoryResponse", history).String()}
}
