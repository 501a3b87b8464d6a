package session

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const (
	// largestNote leaves room in the ConfigMap that stores it, which holds 1 MiB.
	largestNote = 900 << 10
	// largestLearned bounds what a compressed note may swell to.
	largestLearned = 128 << 20
	// noteSlack is more than the keys and brackets around what was learned.
	noteSlack = 64
)

// packedLessons is what was learned, compressed. Plans are many and lessons few, so a session keeps the last.
type packedLessons struct {
	learned string
	// room is the most characters that the note had for it.
	room int
	gzip []byte
	// groupsLeftOut counts the groups whose lessons did not fit even so.
	groupsLeftOut int
}

// serves reports whether packing again would gain nothing.
func (p *packedLessons) serves(learned string, room int) bool {
	return p.learned == learned && p.fits(room) && (p.groupsLeftOut == 0 || room <= p.room+p.room/10)
}

func (p *packedLessons) fits(room int) bool {
	return base64.StdEncoding.EncodedLen(len(p.gzip)) <= max(room, 0)
}

// packLessons leaves groups out until the rest fits: first those with instances, which teach it all again.
func packLessons(learned string, room int, listed []*plimsollv1.NodeGroup) packedLessons {
	packed := packedLessons{learned: learned, room: room, gzip: compress([]byte(learned))}
	if packed.fits(room) && len(learned) <= largestLearned {
		return packed
	}
	var parts, byGroup map[string]json.RawMessage
	if json.Unmarshal([]byte(learned), &parts) == nil {
		// Without groups there is nothing to leave out but the whole.
		_ = json.Unmarshal(parts["groups"], &byGroup)
	}
	rest := leastMissedFirst(byGroup, listed)
	for len(rest) > 0 {
		count := len(rest)/8 + 1
		for _, id := range rest[:count] {
			delete(byGroup, id)
		}
		rest = rest[count:]
		packed.groupsLeftOut += count
		// Parts of valid JSON always encode.
		parts["groups"], _ = json.Marshal(byGroup)
		trimmed, _ := json.Marshal(parts)
		if packed.gzip = compress(trimmed); packed.fits(room) && len(trimmed) <= largestLearned {
			return packed
		}
	}
	packed.gzip = nil
	return packed
}

func leastMissedFirst(byGroup map[string]json.RawMessage, listed []*plimsollv1.NodeGroup) []string {
	populated := map[string]int{}
	for _, group := range listed {
		populated[group.GetId()] = min(len(group.GetInstances()), 1)
	}
	return slices.SortedFunc(maps.Keys(byGroup), func(a, b string) int {
		return cmp.Or(cmp.Compare(populated[b], populated[a]), cmp.Compare(len(byGroup[b]), len(byGroup[a])), cmp.Compare(a, b))
	})
}

func compress(text []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	// Writing to memory cannot fail.
	_, _ = writer.Write(text)
	_ = writer.Close()
	return packed.Bytes()
}

func decompress(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(reader, largestLearned+1))
	if len(text) > largestLearned {
		return nil, fmt.Errorf("it holds more than the limit of %d bytes", largestLearned)
	}
	return text, err
}
