package config

import "maps"

// Overlay returns both maps' entries, with those of top winning, and changes neither. It is top itself if base is empty, so nil stays nil.
func Overlay[M ~map[K]V, K comparable, V any](base, top M) M {
	if len(base) == 0 {
		return top
	}
	merged := maps.Clone(base)
	maps.Copy(merged, top)
	return merged
}
