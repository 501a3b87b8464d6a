package template

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plimsoll-autoscaler/plimsoll/server/internal/stored"
)

// Lesson is what one node taught that the stated template does not say. Its source is empty if that was not recorded.
type Lesson struct {
	stored.Source
	Facts []string
}

// Lessons words what has been learned, the oldest lesson first.
func (g *Group) Lessons() (lessons []Lesson) {
	seen := g.learned.Seen
	if seen == nil {
		return nil
	}
	left := differences(g.stated, seen)
	sources := g.learned.Sources
	if len(sources) == 0 || len(sources[0].Aspects) > 0 {
		sources = slices.Concat([]stored.Source{{}}, sources)
	}
	for _, source := range slices.Backward(sources) {
		lesson := Lesson{Source: source}
		for _, aspect := range left {
			if len(source.Aspects) == 0 || slices.Contains(source.Aspects, aspect) {
				lesson.Facts = append(lesson.Facts, describe(seen, aspect))
			}
		}
		left = without(left, source.Aspects)
		if len(lesson.Facts) > 0 {
			lessons = slices.Insert(lessons, 0, lesson)
		}
	}
	return lessons
}

func describe(spec *stored.NodeSpec, aspect stored.Aspect) string {
	var names []string
	switch aspect {
	case allTaints:
		for _, taint := range spec.Taints {
			names = append(names, taint.ToString())
		}
		return describeList("taints", names)
	case allDevices:
		counts := map[string]int{}
		for _, slice := range spec.Devices {
			counts[slice.Driver] += len(slice.Devices)
		}
		for _, driver := range slices.Sorted(maps.Keys(counts)) {
			names = append(names, fmt.Sprint(driver, "=", counts[driver]))
		}
		return describeList("devices", names)
	case allFeatures:
		return describeList("features", spec.Features)
	}
	switch prefix, key, _ := strings.Cut(string(aspect), ":"); prefix + ":" {
	case labelPrefix:
		return describeEntry("label", key, spec.Labels)
	case resourcePrefix:
		return describeEntry("resource", key, spec.Allocatable)
	default:
		return describeEntry("attach limit", key, spec.AttachLimits)
	}
}

func describeList(noun string, names []string) string {
	if len(names) == 0 {
		return "no " + noun
	}
	return noun + " " + strings.Join(names, " ")
}

func describeEntry[V string | int32](noun, key string, entries map[string]V) string {
	if value, has := entries[key]; has {
		return fmt.Sprintf("%s %s=%v", noun, key, value)
	}
	return "no " + noun + " " + key
}
