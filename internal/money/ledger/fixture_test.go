package ledger

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

const instance = "forewarm"

// world is a clock, the ConfigMaps with their compare-and-swap, and the replicas that watch them.
type world struct {
	typedcorev1.ConfigMapInterface
	t            *testing.T
	zone         *time.Location
	wall, steady time.Time
	stored       map[string]*corev1.ConfigMap
	replicas     []*Ledger
	leader       *Ledger
	writes       int
	deletions    map[string]int
	// failAfter, if positive, counts down the writes until every later one fails.
	failAfter int
	failing   bool
}

type worldClient struct {
	kubernetes.Interface
	core worldCore
}

type worldCore struct {
	typedcorev1.CoreV1Interface
	*world
}

func (c worldClient) CoreV1() typedcorev1.CoreV1Interface            { return c.core }
func (c worldCore) ConfigMaps(string) typedcorev1.ConfigMapInterface { return c.world }
func (c worldCore) RESTClient() rest.Interface                       { return nil }

func newWorld(t *testing.T, zone, start string) *world {
	location, err := time.LoadLocation(zone)
	require.NoError(t, err)
	now, err := time.ParseInLocation("2006-01-02 15:04", start, location)
	require.NoError(t, err)
	return &world{t: t, zone: location, wall: now, steady: now, stored: map[string]*corev1.ConfigMap{}, deletions: map[string]int{}}
}

// replica starts one, as if a daemon had last run at lastAlive.
func (w *world) replica(lastAlive time.Time) (l *Ledger) {
	l = New(Options{
		Client: worldClient{core: worldCore{world: w}}, Namespace: "home", Instance: instance,
		Leading: func() bool { return w.leader == l }, Now: func() time.Time { return w.wall }, Steady: func() time.Time { return w.steady },
	})
	l.SetZone(w.zone)
	l.lastAlive = lastAlive
	for name := range w.stored {
		w.deliver(l, name)
	}
	w.replicas = append(w.replicas, l)
	return l
}

// restart kills every replica, and starts one that leads.
func (w *world) restart(lastAlive time.Time) *Ledger {
	w.replicas = nil
	w.leader = w.replica(lastAlive)
	return w.leader
}

func (w *world) pass(d time.Duration) { w.wall, w.steady = w.wall.Add(d), w.steady.Add(d) }

func (w *world) flush() { require.NoError(w.t, w.leader.Flush(w.t.Context())) }

func (w *world) Create(ctx context.Context, configMap *corev1.ConfigMap, _ metav1.CreateOptions) (*corev1.ConfigMap, error) {
	return w.Update(ctx, configMap, metav1.UpdateOptions{})
}

func (w *world) Update(_ context.Context, configMap *corev1.ConfigMap, _ metav1.UpdateOptions) (*corev1.ConfigMap, error) {
	if before := w.stored[configMap.Name]; w.failing || before != nil && before.ResourceVersion != configMap.ResourceVersion {
		return nil, errors.New("refused")
	}
	w.failAfter--
	w.failing = w.failAfter == 0
	w.put(configMap)
	return configMap, nil
}

func (w *world) put(configMap *corev1.ConfigMap) {
	w.writes++
	configMap.UID = types.UID(fmt.Sprint(configMap.Name, w.deletions[configMap.Name]))
	configMap.ResourceVersion, w.stored[configMap.Name] = strconv.Itoa(w.writes), configMap
	for _, l := range w.replicas {
		w.deliver(l, configMap.Name)
	}
}

// deliver stands in for a replica's watch, which may show a write before the writer has its answer.
func (w *world) deliver(l *Ledger, name string) {
	_, _, err := l.stored.Fetch(w.t.Context(), name)
	require.NoError(w.t, err)
	l.receive(l.shards[named(name, instance).shard])
}

func (w *world) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.ConfigMap, error) {
	return w.stored[name], nil
}

func (w *world) Delete(ctx context.Context, name string, _ metav1.DeleteOptions) error {
	gone := w.stored[name]
	if gone == nil {
		return nil
	}
	delete(w.stored, name)
	w.deletions[name]++
	for _, l := range w.replicas {
		require.NoError(w.t, l.stored.Delete(ctx, kindOf(instance).Read(gone)))
		l.receive(l.shards[named(name, instance).shard])
	}
	return nil
}

// holding is a pool whose placeholders, one to a node, cost 1 an hour and were bound at these times.
func holding(bound ...time.Time) Observation {
	seen := Observation{Known: true, Scheduled: 100, Terms: &Terms{Team: "search", Price: new(1.0), CountsStarts: true}}
	for i, at := range bound {
		seen.Placeholders = append(seen.Placeholders, Placeholder{Node: fmt.Sprint("n", i), Created: at, Bound: at})
	}
	return seen
}

// costs is each day's, by date.
func costs(l *Ledger) map[string]float64 {
	byDay := map[string]float64{}
	l.View().Visit(AllDays, func(_ string, e Entry) { byDay[e.Day.String()] = Round(byDay[e.Day.String()] + e.Cost) })
	return byDay
}

func total(l *Ledger) Totals { return l.View().Sum("web", AllDays) }
