package reason

import (
	"hash/fnv"
	"math"
	"strconv"
	"time"
)

// Time words a moment for use in a fact.
func Time(moment time.Time) string { return moment.UTC().Format(time.RFC3339) }

// Money words a price for use in a fact.
func Money(amount float64) string {
	return strconv.FormatFloat(math.Round(amount*1e4)/1e4, 'f', -1, 64)
}

// Digest stands for some codes and facts. Sums of digests tell whether reasons have changed, without wording them.
func Digest(parts ...string) uint64 {
	hash := fnv.New64a()
	for _, part := range parts {
		_, _ = hash.Write([]byte(part))
		_, _ = hash.Write([]byte{0})
	}
	return hash.Sum64()
}
