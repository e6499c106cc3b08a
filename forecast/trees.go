package forecast

import (
	"math"
	"math/rand/v2"
	"slices"
)

const (
	treeCount = 80
	treeDepth = 4
	// shrinkage is the share of its leaf's quantile that a tree adds.
	shrinkage = 0.06
	// minLeaf is the least weight of examples in a leaf.
	minLeaf       = 50
	inputsPerTree = 8
	bins          = 32
)

// forest is a sum of small trees, each fitted to the quantile of what those before it left over.
type forest []tree

// tree is stored as a heap: the children of node i are 2i and 2i+1, and the root is 1.
type tree [2 << treeDepth]node

type node struct {
	// value is the threshold of a split, or the output of a leaf.
	value float32
	input uint8
	bin   uint8
	split bool
}

func (f forest) of(r *row) float64 {
	sum := 0.0
	for t := range f {
		tree, i := &f[t], 1
		for tree[i].split {
			if n := tree[i]; float32(r.inputs[n.input]) > n.value {
				i = 2*i + 1
			} else {
				i = 2 * i
			}
		}
		sum += float64(tree[i].value)
	}
	return sum
}

// grower holds examples with each input cut into bins, so that the best split is found from a histogram.
type grower struct {
	quantile   float64
	edges      [allInputs][bins - 1]float32
	binned     [allInputs][]uint8
	weights    []float64
	shortfalls []float64

	inputs  []int
	scratch []weighted
}

func newGrower(examples []example, quantile float64) *grower {
	g := &grower{quantile: quantile, shortfalls: residualsOf(examples), scratch: make([]weighted, len(examples))}
	for i := range examples {
		g.weights = append(g.weights, examples[i].weight)
	}
	var sample []float32
	for input := range allInputs {
		sample = sample[:0]
		for i := 0; i < len(examples); i += 1 + len(examples)/500 {
			sample = append(sample, float32(examples[i].inputs[input]))
		}
		slices.Sort(sample)
		for bin := 1; bin < bins; bin++ {
			g.edges[input][bin-1] = sample[bin*len(sample)/bins]
		}
		g.binned[input] = make([]uint8, len(examples))
	}
	for i := range examples {
		for input := range g.edges {
			value, bin := float32(examples[i].inputs[input]), 0
			for half := bins / 2; half > 0; half /= 2 {
				above := 0
				if value > g.edges[input][bin+half-1] {
					above = 1
				}
				bin += above * half
			}
			g.binned[input][i] = uint8(bin)
		}
	}
	return g
}

// fitForest learns how far the residuals lie above margin. Each tree sees half of the examples and a few of the inputs.
func fitForest(examples []example, quantile, margin float64, random *rand.Rand) forest {
	g := newGrower(examples, quantile)
	for i := range g.shortfalls {
		g.shortfalls[i] -= margin
	}
	trees, members := make(forest, treeCount), make([]int32, 0, len(examples))
	for t := range trees {
		members = members[:0]
		for range len(examples) / 2 {
			if i := random.IntN(len(examples)); !costless(examples[i].rise, g.shortfalls[i]) {
				members = append(members, int32(i))
			}
		}
		g.inputs = random.Perm(allInputs)[:inputsPerTree]
		g.grow(&trees[t], 1, members)
		g.subtract(&trees[t])
	}
	return trees
}

func (g *grower) subtract(tree *tree) {
	for i := range g.shortfalls {
		at := 1
		for tree[at].split {
			n, right := tree[at], 0
			if g.binned[n.input][i] > n.bin {
				right = 1
			}
			at = 2*at + right
		}
		g.shortfalls[i] -= float64(tree[at].value)
	}
}

func (g *grower) grow(tree *tree, at int, members []int32) {
	if len(members) == 0 {
		return
	}
	if at < 1<<treeDepth && len(members) >= 2*minLeaf {
		tree[at] = g.bestSplit(members)
	}
	if n := tree[at]; n.split {
		left, column := 0, g.binned[n.input]
		for i, member := range members {
			members[i], members[left] = members[left], member
			if column[member] <= n.bin {
				left++
			}
		}
		g.grow(tree, 2*at, members[:left])
		g.grow(tree, 2*at+1, members[left:])
		return
	}
	for i, member := range members {
		g.scratch[i] = weighted{g.shortfalls[member], g.weights[member]}
	}
	tree[at].value = float32(shrinkage * weightedQuantile(g.scratch[:len(members)], g.quantile))
}

// bestSplit parts the examples whose bound is too low from those whose bound is too high.
func (g *grower) bestSplit(members []int32) (best node) {
	slopes, all := g.scratch[:len(members)], weighted{}
	for i, member := range members {
		weight := g.weights[member]
		slopes[i] = weighted{weight * roundedSlope(g.shortfalls[member], 1, g.quantile), weight}
		all.value += slopes[i].value
		all.weight += weight
	}
	gain := func(part weighted) float64 { return part.value * part.value / (part.weight + 20) }
	bestGain := math.Nextafter(gain(all), math.Inf(1))
	for _, input := range g.inputs {
		var histogram [bins]weighted
		column := g.binned[input]
		for i, member := range members {
			bin := &histogram[column[member]%bins]
			bin.value += slopes[i].value
			bin.weight += slopes[i].weight
		}
		var left weighted
		for bin, part := range histogram[:bins-1] {
			left = weighted{left.value + part.value, left.weight + part.weight}
			right := weighted{all.value - left.value, all.weight - left.weight}
			if left.weight < minLeaf || right.weight < minLeaf {
				continue
			}
			if sum := gain(left) + gain(right); sum > bestGain {
				bestGain, best = sum, node{g.edges[input][bin], uint8(input), uint8(bin), true}
			}
		}
	}
	return best
}
