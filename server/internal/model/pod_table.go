package model

import (
	"iter"

	"github.com/cespare/xxhash/v2"
)

// podTable finds pods by key. It is keyed by digest, so that growing it reads no key, and chains pods whose digests collide.
type podTable struct {
	byDigest map[uint64]*Pod
	count    int
}

func (t *podTable) get(key string) *Pod {
	pod := t.byDigest[xxhash.Sum64String(key)]
	for pod != nil && pod.Key != key {
		pod = pod.collision
	}
	return pod
}

// put returns the pod that had the same key, if any.
func (t *podTable) put(pod *Pod) (old *Pod) {
	pod.collision = t.byDigest[pod.Digest]
	t.byDigest[pod.Digest] = pod
	for link := &pod.collision; *link != nil; link = &(*link).collision {
		if old = *link; old.Key == pod.Key {
			*link = old.collision
			return old
		}
	}
	t.count++
	return nil
}

func (t *podTable) remove(pod *Pod) {
	t.count--
	first := t.byDigest[pod.Digest]
	link := &first
	for *link != pod {
		link = &(*link).collision
	}
	if *link = pod.collision; first == nil {
		delete(t.byDigest, pod.Digest)
	} else {
		t.byDigest[pod.Digest] = first
	}
}

// all yields the pods in no order.
func (t *podTable) all() iter.Seq[*Pod] {
	return func(yield func(*Pod) bool) {
		for _, pod := range t.byDigest {
			for ; pod != nil; pod = pod.collision {
				if !yield(pod) {
					return
				}
			}
		}
	}
}
