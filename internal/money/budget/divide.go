package budget

import (
	"container/heap"
	"slices"

	"github.com/forewarm/forewarm/internal/fit"
)

// claim is what one pool asks of the limits that it shares.
type claim struct {
	count int
	// size is what one placeholder takes of each limit.
	size fit.Amounts
	// weight is one placeholder in whatever is to be shared evenly.
	weight float64
}

// divide grants each claim a count, so that together they keep within the limits. Placeholders are handed out one at
// a time, each to the claim that it leaves with the least weight, and among equals to the earliest.
// So small claims are met in full, the large ones get even shares, and nothing that would fit is left over.
func divide(limits fit.Amounts, claims []claim) []int {
	left, grants, queue := slices.Clone(limits), make([]int, len(claims)), make(turns, len(claims))
	for i, c := range claims {
		queue[i] = turn{i, c.weight}
	}
	for heap.Init(&queue); len(queue) > 0; {
		i := queue[0].claim
		c := claims[i]
		room, scarcest := fit.Under(c.size, left)
		more := min(c.count-grants[i], room)
		if more == 0 {
			heap.Pop(&queue)
			continue
		}
		if competes := len(queue) > 1 && scarcest != ""; competes {
			more = 1
		}
		grants[i] += more
		left.Take(c.size, more)
		queue[0].weight = float64(grants[i]+1) * c.weight
		heap.Fix(&queue, 0)
	}
	return grants
}

type turn struct {
	claim  int
	weight float64
}

// turns implements heap.Interface.
type turns []turn

func (t turns) Len() int      { return len(t) }
func (t turns) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t turns) Less(i, j int) bool {
	return t[i].weight < t[j].weight || t[i].weight == t[j].weight && t[i].claim < t[j].claim
}
func (t *turns) Push(next any) { *t = append(*t, next.(turn)) }
func (t *turns) Pop() any {
	last := (*t)[len(*t)-1]
	*t = (*t)[:len(*t)-1]
	return last
}
