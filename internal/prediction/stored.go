package prediction

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A stored history is its version, a colon, and base64 of varints: the first slot, then each level less the one before.
const version = 1

// ErrNewer marks a history that a later release stored.
var ErrNewer = errors.New("a later release of Plimsoll stored it")

var errDamaged = errors.New("it is damaged, or was not made by Plimsoll")

// Encode returns the slots that have ended, in one to three characters each. It is empty for an empty history.
func (h *History) Encode() string {
	if h.Empty() {
		return ""
	}
	data, previous := binary.AppendVarint(nil, int64(h.first)), int64(0)
	for _, demand := range h.means {
		var l int64
		if !math.IsNaN(demand) {
			l = int64(levelOf(demand))
		}
		data, previous = binary.AppendVarint(data, l-previous), l
	}
	return fmt.Sprintf("%d:%s", version, base64.StdEncoding.EncodeToString(data))
}

// Decode reads what Encode wrote.
func Decode(text string) (*History, error) {
	if text == "" {
		return &History{}, nil
	}
	prefix, body, _ := strings.Cut(strings.TrimSpace(text), ":")
	stated, err := strconv.Atoi(prefix)
	if err == nil && stated > version {
		return nil, ErrNewer
	}
	data, err := base64.StdEncoding.DecodeString(body)
	first, size := binary.Varint(data)
	if err != nil || stated != version || size <= 0 || first < math.MinInt32 || first > math.MaxInt32 {
		return nil, errDamaged
	}
	h, l := &History{first: slot(first)}, int64(0)
	for data = data[size:]; len(data) > 0; data = data[size:] {
		var change int64
		change, size = binary.Varint(data)
		if l += change; size <= 0 || l < 0 || l > int64(highest) || len(h.means) == keptSlots {
			return nil, errDamaged
		}
		h.means = append(h.means, level(l).demand())
	}
	if l == 0 {
		return nil, errDamaged
	}
	return h, nil
}
