package packing_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/packing"
)

// Each problem is made by filling bins, so it has a solution, with 2% to spare.
func TestRefitFindsATightPacking(t *testing.T) {
	const bins = 12
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 1))
		p := &packing.Problem{Limits: []int64{bins}}
		for i := range 15 {
			cpu := 100 + random.Int64N(2000)
			p.Items = append(p.Items, packing.Item{Size: []int64{cpu, cpu * (1 + random.Int64N(8))}, PerBin: slices.Repeat([]int{1 + i%3}, bins)})
		}
		for range bins {
			room := make([]int64, 2)
			for i := range p.Items {
				count := random.IntN(p.Items[i].PerBin[0] + 1)
				p.Items[i].Count += count
				for d, amount := range p.Items[i].Size {
					room[d] += amount * int64(count) * 102 / 100
				}
			}
			p.Kinds = append(p.Kinds, packing.Kind{Price: 1, Room: room, Most: 1, Uses: []int64{1}})
		}
		var filled []packing.Bin
		for kind, shares := range packing.Refit(p, 300_000) {
			filled = append(filled, packing.Bin{Kind: kind, Repeat: 1, Shares: shares})
		}
		for i, count := range packed(t, p, filled) {
			if count != p.Items[i].Count {
				t.Errorf("seed %d: %d of item %d are packed, want %d", seed, count, i, p.Items[i].Count)
			}
		}
	}
}
