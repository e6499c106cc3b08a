package store

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestAWarmPoolsRecordBelongsToOneWarmPool(t *testing.T) {
	text, err := os.ReadFile("testdata/format-1-warmpool.yaml")
	require.NoError(t, err)
	var sample corev1.ConfigMap
	require.NoError(t, yaml.UnmarshalStrict(text, &sample))
	s := New(Options{Instance: "forewarm", Changed: func(string) {}})
	sample.ResourceVersion = "1"
	s.records.cache.Wrote(&sample)
	record := s.Get("search.ci-runners").Record

	first, second := WarmPoolIdentity{"first", clock(8, 0)}, WarmPoolIdentity{"second", clock(11, 30)}
	require.NoError(t, record.Claim(first))
	written, err := encode(record, nil)
	require.NoError(t, err)
	assert.Equal(t, sample.Data, written)

	require.NoError(t, record.Claim(second))
	assert.Equal(t, Record{Origin: OriginFile, WarmPool: second}, record)
	assert.ErrorIs(t, record.Claim(first), ErrUnavailable, "a replica that lags does not empty the new one's record")
}

func TestRecordNamesKeepWarmPoolsApart(t *testing.T) {
	s := New(Options{Instance: "a-pool-b"})
	for _, pool := range []string{"web", "pool", "pool-x.pool-y"} {
		found, isRecord := s.poolOf(s.Name(pool))
		assert.True(t, isRecord)
		assert.Equal(t, pool, found)
	}
	assert.Equal(t, "a-pool-b-warmpool-search.ci", s.Name("search.ci"), "the released version takes every INSTANCE-pool-* for its own")
	for _, name := range []string{"a-pool-b-pool-search.ci", "a-pool-b-warmpool-web", "other-pool-web"} {
		_, isRecord := s.poolOf(name)
		assert.False(t, isRecord, name)
	}
}
