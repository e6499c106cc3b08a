package budget

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/internal/fit"
)

// amounts gives each number a resource of its own.
func amounts(numbers ...int64) (all fit.Amounts) {
	for i, number := range numbers {
		all = append(all, fit.Amount{Name: corev1.ResourceName(strconv.Itoa(i)), Milli: float64(number)})
	}
	return all
}

func sized(count int, sizes ...int64) claim {
	return claim{count, amounts(sizes...), float64(max(1, sizes[0]))}
}

func TestDivisions(t *testing.T) {
	for name, c := range map[string]struct {
		limits []int64
		claims []claim
		want   []int
	}{
		"all fit":                          {[]int64{20}, []claim{sized(5, 1), sized(7, 1)}, []int{5, 7}},
		"a small claim is met in full":     {[]int64{20}, []claim{sized(30, 1), sized(2, 1), sized(15, 1)}, []int{9, 2, 9}},
		"the remainder goes to the first":  {[]int64{5}, []claim{sized(9, 1), sized(9, 1)}, []int{3, 2}},
		"GPUs are even, not placeholders":  {[]int64{8}, []claim{sized(9, 4), sized(9, 1)}, []int{1, 4}},
		"a limit binds only those it fits": {[]int64{10, 2}, []claim{sized(9, 1, 1), sized(9, 1, 0)}, []int{2, 8}},
		"a limit of zero":                  {[]int64{0}, []claim{sized(3, 1), sized(3, 0)}, []int{0, 3}},
	} {
		assert.Equal(t, c.want, divide(amounts(c.limits...), c.claims), name)
	}
}

func TestPropertiesOfADivision(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 1))
	for range 5000 {
		limits, claims := make([]int64, 1+random.IntN(3)), make([]claim, 1+random.IntN(6))
		for i := range limits {
			limits[i] = random.Int64N(60)
		}
		for i := range claims {
			count, sizes := random.IntN(25), make([]int64, len(limits))
			for j := range sizes {
				sizes[j] = random.Int64N(4)
			}
			claims[i] = sized(count, sizes...)
		}
		grants, left := divide(amounts(limits...), claims), slices.Clone(limits)
		for i, c := range claims {
			for j, size := range c.size {
				left[j] -= int64(size.Milli) * int64(grants[i])
			}
		}
		require.GreaterOrEqual(t, slices.Min(left), int64(0), "a limit is passed: %v %v", limits, claims)

		for i, c := range claims {
			require.LessOrEqual(t, grants[i], c.count)
			short := grants[i] < c.count
			require.False(t, short && fit.Count(c.size, amounts(left...)) > 0, "room is left over: %v %v", limits, claims)
			for j, other := range claims {
				require.False(t, short && slices.Equal(c.size, other.size) && grants[j] > grants[i]+1, "uneven: %v %v", limits, claims)
			}
			unbounded := slices.Clone(claims)
			unbounded[i].count = math.MaxInt32
			require.Equal(t, grants[i], min(c.count, divide(amounts(limits...), unbounded)[i]), "a pool's cap disagrees with the division: %v %v", limits, claims)
		}
	}
}

func BenchmarkDivideAmong1000Pools(b *testing.B) {
	claims := make([]claim, 1000)
	for i := range claims {
		claims[i] = sized(i%10, 1)
	}
	for b.Loop() {
		divide(amounts(4000), claims)
	}
}
