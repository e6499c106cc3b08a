// Package store keeps each pool's overrides, holds and memory in a ConfigMap.
package store

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/provisioner"
)

// LabelLedger marks the ledger's ConfigMaps, which are large and are not records.
const LabelLedger = "forewarm.io/ledger"

// Options say where the records are.
type Options struct {
	// Client is nil when there is no cluster. The store is then empty and read-only.
	Client    kubernetes.Interface
	Namespace string
	Instance  string
	ReadOnly  bool
	// Changed is called with the pool whose record has changed. It must not block.
	Changed func(pool string)
	// StateChanged, if set, is called when the answer of Problem changes.
	StateChanged func()
}

// Store reads from a watch, and sees its own writes at once.
type Store struct {
	options Options
	watch   atomic.Pointer[watch.Watch]

	mu      sync.Mutex
	pools   map[string]*entry
	waiting map[string][]*change // has a key while that pool's writer runs
}

// Stored is a record as read at one moment. Nothing in it may be changed.
type Stored struct {
	Record
	// Exists is false, and the record empty, if nothing is stored.
	Exists bool
	// Err wraps ErrUnreadable.
	Err error

	uid     types.UID
	version string
	// mislabelled is a damaged record, or else a copy that someone keeps. It freezes a pool, but does not make one.
	mislabelled bool
}

type entry struct {
	watched Stored
	// ahead is what this process wrote or read, until the watch catches up with it.
	ahead Stored
	// gone keeps a write that was under way from bringing back a deleted record.
	gone types.UID
}

// New returns a store that is empty until Start.
func New(options Options) *Store {
	return &Store{options: options, pools: map[string]*entry{}, waiting: map[string][]*change{}}
}

// Start watches the records until ctx ends.
func (s *Store) Start(ctx context.Context) {
	if s.options.Client == nil {
		return
	}
	s.watch.Store(watch.Start(ctx, watch.Options[*corev1.ConfigMap, *corev1.ConfigMap]{
		Client: s.options.Client.CoreV1().RESTClient(), Resource: "configmaps", Namespace: s.options.Namespace,
		// Records are not selected by their labels, because one that lost a label would look deleted.
		Labels:  "!" + LabelLedger,
		Example: &corev1.ConfigMap{},
		Trim: func(configMap *corev1.ConfigMap) *corev1.ConfigMap {
			if _, isRecord := s.poolOf(configMap.Name); !isRecord {
				return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: configMap.Name, Namespace: configMap.Namespace, ResourceVersion: configMap.ResourceVersion}}
			}
			configMap.ManagedFields = nil
			return configMap
		},
		Put:          func(configMap *corev1.ConfigMap) { s.onWatch(configMap, true) },
		Remove:       func(configMap *corev1.ConfigMap) { s.onWatch(configMap, false) },
		StateChanged: s.options.StateChanged,
	}).Watch)
}

// Problem says why records may be missing or out of date, and is nil if none can be.
func (s *Store) Problem() error {
	if s.options.Client == nil {
		return nil
	}
	if running := s.watch.Load(); running != nil {
		return running.Problem()
	}
	return watch.ErrLoading
}

// Get returns the latest known record of a pool.
func (s *Store) Get(pool string) Stored {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pools[pool].latest()
}

// Pools names the pools that have a record.
func (s *Store) Pools() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var names []string
	for name, entry := range s.pools {
		if stored := entry.latest(); stored.Exists && !stored.mislabelled {
			names = append(names, name)
		}
	}
	return names
}

// Delete removes a pool's record, and fails if it has changed since it was read.
func (s *Store) Delete(ctx context.Context, pool string, read Stored) error {
	if !read.Exists {
		return nil
	}
	err := s.options.Client.CoreV1().ConfigMaps(s.options.Namespace).Delete(ctx, s.Name(pool), metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &read.uid, ResourceVersion: &read.version},
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete ConfigMap %s: %w", s.Name(pool), err)
	}
	s.edit(pool, func(e *entry) { e.forget(read.uid) })
	s.options.Changed(pool)
	return nil
}

func (s *Store) labels(pool string) map[string]string {
	return map[string]string{provisioner.LabelInstance: s.options.Instance, provisioner.LabelPool: pool}
}

func (s *Store) onWatch(configMap *corev1.ConfigMap, exists bool) {
	pool, named := s.poolOf(configMap.Name)
	if !named {
		return
	}
	stored := s.read(pool, configMap)
	// Someone else's ConfigMap may have a record's name by chance.
	unrelated := stored.mislabelled && configMap.Data["format"] == ""
	announce := !exists || !stored.mislabelled
	s.edit(pool, func(e *entry) {
		known := e.latest()
		announce = announce || known.Exists && !known.mislabelled
		switch {
		case !exists:
			e.forget(stored.uid)
		case !unrelated || known.Exists:
			e.watched = stored
			if !e.ahead.newerThan(stored) {
				e.ahead = Stored{}
			}
		}
	})
	if announce {
		s.options.Changed(pool)
	}
}

// saw takes in a record that came straight from the API server.
func (s *Store) saw(pool string, stored Stored) {
	s.edit(pool, func(e *entry) {
		if stored.uid != e.gone && stored.newerThan(e.latest()) {
			e.ahead = stored
		}
	})
	s.options.Changed(pool)
}

func (s *Store) edit(pool string, edit func(*entry)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.pools[pool] == nil {
		s.pools[pool] = &entry{}
	}
	edit(s.pools[pool])
	s.dropIfEmpty(pool)
}

// dropIfEmpty forgets a pool with no record, once no write is under way. The caller holds the lock.
func (s *Store) dropIfEmpty(pool string) {
	if _, writing := s.waiting[pool]; !writing && !s.pools[pool].latest().Exists {
		delete(s.pools, pool)
	}
}

func (s *Store) read(pool string, configMap *corev1.ConfigMap) Stored {
	stored := Stored{Exists: true, uid: configMap.UID, version: configMap.ResourceVersion}
	want := labels.Set(s.labels(pool))
	if stored.mislabelled = !want.AsSelectorPreValidated().Matches(labels.Set(configMap.Labels)); stored.mislabelled {
		stored.Err = fmt.Errorf("%w: ConfigMap %s is not Forewarm's, or has lost the labels %s", ErrUnreadable, configMap.Name, want)
	} else {
		stored.Record, stored.Err = decode(configMap.Data)
	}
	return stored
}

func (s Stored) newerThan(other Stored) bool {
	order, err := resourceversion.CompareResourceVersion(s.version, other.version)
	return s.Exists && (err != nil || order > 0)
}

func (e *entry) latest() Stored {
	switch {
	case e != nil && e.ahead.Exists:
		return e.ahead
	case e != nil && e.watched.Exists:
		return e.watched
	default:
		return Stored{Record: Record{Origin: OriginFile}}
	}
}

func (e *entry) forget(uid types.UID) {
	e.gone = uid
	for _, stored := range []*Stored{&e.watched, &e.ahead} {
		if stored.uid == uid {
			*stored = Stored{}
		}
	}
}
