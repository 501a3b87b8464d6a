package config

import (
	"strings"
	"testing"
)

func TestRequirementsReadAsNodeAffinityDoes(t *testing.T) {
	labels := map[string]string{"family": "m", "cpu": "8"}
	for _, c := range []struct {
		Requirement
		met bool
	}{
		{Requirement{"family", "In", []string{"c", "m"}}, true},
		{Requirement{"gpu", "In", []string{""}}, false},
		{Requirement{"family", "NotIn", []string{"m"}}, false},
		{Requirement{"gpu", "NotIn", []string{"a10"}}, true},
		{Requirement{"cpu", "Exists", nil}, true},
		{Requirement{"cpu", "DoesNotExist", nil}, false},
		{Requirement{"cpu", "Gt", []string{"8"}}, false},
		{Requirement{"cpu", "Lt", []string{"16"}}, true},
		{Requirement{"family", "Lt", []string{"16"}}, false},
	} {
		if got := c.MetBy(labels); got != c.met {
			t.Errorf("%s: %t, want %t", c.Requirement, got, c.met)
		}
	}
}

func TestWrongCatalogueSettingsAreNamed(t *testing.T) {
	for want, group := range map[string]Group{
		`requirements[0].operator cannot be "in"; did you mean "In"?`: {Requirements: []Requirement{{"family", "in", []string{"m"}}}},
		"requirements[0].values must not be empty":                    {Requirements: []Requirement{{"family", "In", nil}}},
		"requirements[0].values must be one whole number":             {Requirements: []Requirement{{"cpu", "Gt", []string{"4.5"}}}},
		"prices[0].factor or hourlyPrice is required":                 {Prices: []Price{{}}},
		"prices[0].factor and hourlyPrice must not be negative":       {Prices: []Price{{Factor: new(-1.0)}}},
		"prices[0].where[0].key is required":                          {Prices: []Price{{Factor: new(1.0), Where: []Requirement{{}}}}},
		"limits.nodes must not be negative":                           {Limits: &Limits{Nodes: new(-1)}},
	} {
		planning := DefaultPlanning()
		group.Match = "*"
		planning.Groups = []Group{group}
		if err := planning.Validate(); err == nil || !strings.HasPrefix(err.Error(), "groups[0]."+want) {
			t.Errorf("error %v, want groups[0].%s", err, want)
		}
	}
}
