package provisioner

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

// Spare is one placeholder, or its worth of the free room that another backend keeps.
type Spare struct {
	// Node is empty while a placeholder waits for one.
	Node string
	// Created is zero for free room, and Bound is then when its node joined.
	Created, Bound time.Time
}

func (v *view) sparePlaceholders() (spare []Spare) {
	for _, p := range v.placeholders {
		switch {
		case p.finished():
		case p.bound:
			spare = append(spare, Spare{p.node, p.CreationTimestamp.Time, cmp.Or(p.boundAt, p.CreationTimestamp.Time)})
		default:
			spare = append(spare, Spare{Created: p.CreationTimestamp.Time})
		}
	}
	return spare
}

// spareRoom takes up to count of the room, from the newest nodes, which are the ones that were bought for it.
func spareRoom(room map[*node]int, count int) (spare []Spare) {
	for _, n := range slices.SortedFunc(maps.Keys(room), func(a, b *node) int {
		return cmp.Or(b.CreationTimestamp.Compare(a.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	}) {
		for range min(room[n], count-len(spare)) {
			spare = append(spare, Spare{Node: n.Name, Bound: n.CreationTimestamp.Time})
		}
	}
	return spare
}
