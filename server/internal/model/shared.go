package model

// shared holds one value for each key, for as long as something uses it.
type shared[T any] struct {
	entries map[string]*sharedEntry[T]
}

type sharedEntry[T any] struct {
	value T
	users int
}

func (s *shared[T]) acquire(key string, create func() T) T {
	entry := s.entries[key]
	if entry == nil {
		entry = &sharedEntry[T]{value: create()}
		s.entries = withEntry(s.entries, key, entry)
	}
	entry.users++
	return entry.value
}

// release reports whether that was the last user.
func (s *shared[T]) release(key string) bool {
	entry := s.entries[key]
	if entry.users--; entry.users > 0 {
		return false
	}
	delete(s.entries, key)
	return true
}

// without removes one occurrence of an item, the latest, and does not keep the order.
func without[T comparable](list []T, item T) []T {
	last := len(list) - 1
	for i := last; i >= 0; i-- {
		if list[i] == item {
			var none T
			list[i], list[last] = list[last], none
			return list[:last]
		}
	}
	return list
}

// dropEntry deletes an entry of an inner map, and that map with its last entry.
func dropEntry[K, I comparable, V any](outer map[K]map[I]V, key K, inner I) {
	delete(outer[key], inner)
	if len(outer[key]) == 0 {
		delete(outer, key)
	}
}

// withEntry sets an entry in a map that may be nil.
func withEntry[K comparable, V any](entries map[K]V, key K, value V) map[K]V {
	if entries == nil {
		entries = map[K]V{}
	}
	entries[key] = value
	return entries
}
