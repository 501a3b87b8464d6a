package inventory

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/model"
)

// wholeAccelerators are the names, after the vendor's domain, of the resources that count whole cards.
var wholeAccelerators = []string{"gpu", "tpu", "neuron", "neurondevice", "gaudi", "i915", "xe"}

// migSlices is the number of compute slices in the cards that can be partitioned, the A30 aside.
const migSlices = 7

// accelerators returns how many cards a new node has. One card can show in several ways at once,
// as a resource, as its memory and as a DRA device, so the ways are not added up.
func (inv *Inventory) accelerators(t *model.Template) float64 {
	var whole, sliced, least, devices float64
	for _, request := range inv.model.Requests(t.Allocatable) {
		resource, amount := inv.model.ResourceName(request.Resource), float64(request.Amount)
		switch share := migShare(resource); {
		case share > 0:
			sliced += share * amount
		case slices.Contains(wholeAccelerators, path.Base(resource)):
			whole = max(whole, amount)
		case IsAccelerator(resource):
			// Megabytes, cores or time slices of a card tell only that there is one.
			least = 1
		}
	}
	for driver, count := range t.Devices.Counts() {
		if namesAccelerator(driver) {
			devices += float64(count)
		}
	}
	// Time slicing advertises each card several times over.
	if replicas, _ := strconv.Atoi(t.Labels()["nvidia.com/gpu.replicas"]); replicas > 1 {
		whole /= float64(replicas)
	}
	return max(whole+sliced, least, devices)
}

// migShare returns the part of a card that a resource such as nvidia.com/mig-3g.20gb stands for, and zero for any other.
func migShare(resource string) float64 {
	profile, isMIG := strings.CutPrefix(resource, "nvidia.com/mig-")
	if !isMIG {
		return 0
	}
	text, _, _ := strings.Cut(profile, "g.")
	count, _ := strconv.Atoi(text)
	return float64(max(count, 1)) / migSlices
}

// IsAccelerator tells the costly extended resources from those that count network interfaces and the like.
func IsAccelerator(resource string) bool {
	return namesAccelerator(resource) || migShare(resource) > 0
}

func namesAccelerator(name string) bool {
	return strings.Contains(name, "gpu") || slices.ContainsFunc(strings.FieldsFunc(name, isSeparator), func(word string) bool {
		return slices.Contains(wholeAccelerators, word)
	})
}

func isSeparator(r rune) bool { return r == '.' || r == '/' }
