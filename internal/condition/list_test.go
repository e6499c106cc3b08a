package condition

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestListCountsWhatItLeavesOut(t *testing.T) {
	assert.Empty(t, List(nil, 2))
	assert.Equal(t, "a, b", List([]string{"a", "b"}, 2))
	assert.Equal(t, "a, b and 3 more", List([]string{"a", "b", "c", "d", "e"}, 2))
}
