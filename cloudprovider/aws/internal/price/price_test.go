package price

import "testing"

func TestThePriceListIsAskedWithinThePartition(t *testing.T) {
	for region, want := range map[string]string{
		"us-west-2": "us-east-1", "sa-east-1": "us-east-1", "eu-north-1": "eu-central-1", "ap-southeast-2": "ap-south-1",
		"cn-north-1": "cn-northwest-1", "us-gov-west-1": "us-gov-west-1", "eu-isoe-west-1": "eu-isoe-west-1", "eusc-de-east-1": "eusc-de-east-1",
	} {
		if got := listRegion(region); got != want {
			t.Errorf("%s: got %s, want %s", region, got, want)
		}
	}
}

func FuzzHourly(f *testing.F) {
	for _, price := range []string{"0.096", "NaN", "-1", "Inf"} {
		f.Add(`{"terms": {"OnDemand": {"a": {"priceDimensions": {"b": {"unit": "Hrs", "pricePerUnit": {"USD": "` + price + `"}}}}}}}`)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		if _, price := hourly(entry); !(price >= 0 && price < 1e6) {
			t.Errorf("got %v", price)
		}
	})
}
