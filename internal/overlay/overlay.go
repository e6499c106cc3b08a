// Package overlay merges a pool's maps over those of its compute kind or workload.
package overlay

import "maps"

// Map returns both maps' entries, with those of top winning, and changes neither. It is top itself if base is empty, so nil stays nil.
func Map[M ~map[K]V, K comparable, V any](base, top M) M {
	if len(base) == 0 {
		return top
	}
	merged := maps.Clone(base)
	maps.Copy(merged, top)
	return merged
}
