package store

import "strings"

// Name is that of a pool's ConfigMap. A WarmPool's has a prefix of its own, because a version that knows no WarmPools
// deletes the records that it finds no pool for.
func (s *Store) Name(pool string) string {
	if strings.Contains(pool, ".") {
		return s.options.Instance + "-warmpool-" + pool
	}
	return s.options.Instance + "-pool-" + pool
}

// poolOf is the reverse of Name.
func (s *Store) poolOf(configMap string) (pool string, isRecord bool) {
	_, pool, _ = strings.Cut(strings.TrimPrefix(configMap, s.options.Instance), "pool-")
	return pool, s.Name(pool) == configMap
}
