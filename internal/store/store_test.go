package store

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/provisioner"
)

var cluster *testcluster.Cluster

func TestMain(m *testing.M) {
	testcluster.Main(m, &cluster, testcluster.Options{NoControllers: true, NoScheduler: true})
}

func open(t *testing.T, namespace string) *Store {
	s := New(Options{Client: cluster.Client, Namespace: namespace, Instance: "forewarm", Changed: func(string) {}})
	s.Start(t.Context())
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.NoError(c, s.Problem()) })
	return s
}

func addHold(id, reason string) func(*Record) error {
	return func(record *Record) error {
		record.Holds = append(record.Holds, Hold{ID: id, Reason: reason, ExpiresAt: clock(12, 0)})
		return nil
	}
}

func TestTwoReplicasLoseNoChangeAndStoreNoRefusedOne(t *testing.T) {
	namespace := cluster.Namespace(t)
	replicas := []*Store{open(t, namespace), open(t, namespace)}
	refusal := errors.New("refused")
	var writers sync.WaitGroup
	var want []string
	for i := range 200 {
		id, replica := strconv.Itoa(i), replicas[i%2]
		switch i % 50 {
		case 7:
			writers.Go(func() {
				assert.ErrorIs(t, replica.Update(t.Context(), "web", addHold(id, strings.Repeat("x", maxRequestedBytes))), ErrTooLarge)
			})
		case 8:
			writers.Go(func() {
				assert.ErrorIs(t, replica.Update(t.Context(), "web", func(r *Record) error { return errors.Join(addHold(id, "")(r), refusal) }), refusal)
			})
		default:
			want = append(want, id)
			writers.Go(func() {
				assert.NoError(t, replica.Update(t.Context(), "web", addHold(id, "")))
				assert.Contains(t, replica.Get("web").Holds, Hold{ID: id, ExpiresAt: clock(12, 0)}, "a replica sees its own write at once")
			})
		}
	}
	writers.Wait()

	var stored []string
	for _, hold := range open(t, namespace).Get("web").Holds {
		stored = append(stored, hold.ID)
	}
	assert.ElementsMatch(t, want, stored)
}

func TestNothingIsStoredUntilSomethingChanges(t *testing.T) {
	s := open(t, cluster.Namespace(t))
	require.NoError(t, s.Update(t.Context(), "web", func(*Record) error { return nil }))
	assert.False(t, s.Get("web").Exists)
}

func TestADeleteDoesNotTakeALaterChangeWithIt(t *testing.T) {
	s := open(t, cluster.Namespace(t))
	require.NoError(t, s.Update(t.Context(), "web", addHold("a", "")))
	read := s.Get("web")
	require.NoError(t, s.Update(t.Context(), "web", addHold("b", "")))

	require.Error(t, s.Delete(t.Context(), "web", read))
	assert.Len(t, s.Get("web").Holds, 2)
	require.NoError(t, s.Delete(t.Context(), "web", s.Get("web")))
	testcluster.Eventually(t, func(c *assert.CollectT) { assert.Empty(c, s.Pools()) })
}

func TestAChangeSurvivesTheRecordsDeletionUnderIt(t *testing.T) {
	s := open(t, cluster.Namespace(t))
	require.NoError(t, s.Update(t.Context(), "web", addHold("old", "")))
	deleteOnce := sync.OnceValue(func() error { return s.Delete(t.Context(), "web", s.Get("web")) })
	require.NoError(t, s.Update(t.Context(), "web", func(r *Record) error { return errors.Join(deleteOnce(), addHold("new", "")(r)) }))
	assert.Equal(t, []Hold{{ID: "new", ExpiresAt: clock(12, 0)}}, s.Get("web").Holds)
}

func TestWhatThisVersionDoesNotUnderstandIsLeftAlone(t *testing.T) {
	namespace := cluster.Namespace(t)
	s, configMaps := open(t, namespace), cluster.Client.CoreV1().ConfigMaps(namespace)
	for pool, c := range map[string]struct {
		instance, format string
		refusal          string
	}{
		"newer":     {"forewarm", "2", "from a newer Forewarm"},
		"unrelated": {"other", "1", "is not Forewarm's"},
		"extended":  {"forewarm", "1", ""},
	} {
		t.Run(pool, func(t *testing.T) {
			created, err := configMaps.Create(t.Context(), &corev1.ConfigMap{
				ObjectMeta: metav1.ObjectMeta{Name: s.Name(pool), Labels: map[string]string{provisioner.LabelInstance: c.instance, provisioner.LabelPool: pool}},
				Data:       map[string]string{"format": c.format, "origin": "file", "later": "kept"},
			}, metav1.CreateOptions{})
			require.NoError(t, err)

			updated := s.Update(t.Context(), pool, addHold("a", ""))
			after, err := configMaps.Get(t.Context(), created.Name, metav1.GetOptions{})
			require.NoError(t, err)
			if c.refusal == "" {
				require.NoError(t, updated)
				assert.Equal(t, "kept", after.Data["later"])
				return
			}
			assert.ErrorContains(t, updated, c.refusal)
			assert.Equal(t, created.ResourceVersion, after.ResourceVersion)
		})
	}
}
