// Package store keeps versioned values in ConfigMaps: each pool's record of overrides, holds and memory, and each calendar's copy.
package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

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
	records *ConfigMaps[Record]

	mu      sync.Mutex
	waiting map[string][]*change // has a key while that pool's writer runs
}

// Stored is a record as read at one moment. Nothing in it may be changed.
type Stored struct {
	Record
	// Exists is false, and the record empty, if nothing is stored.
	Exists bool
	// Err wraps ErrUnreadable.
	Err error

	item *Item[Record]
}

// New returns a store that is empty until Start.
func New(options Options) *Store {
	s := &Store{options: options, waiting: map[string][]*change{}}
	s.records = NewConfigMaps(options.Client, options.Namespace, Kind[Record]{
		// Records are not selected by their labels, because one that lost a label would look deleted.
		Format: format, Selector: "!" + LabelLedger, Key: s.keyOf, Decode: decode, StateChanged: options.StateChanged,
		Changed: func(pool string, before, after *Item[Record]) {
			if after == nil || s.isLabelled(pool, after) || before != nil && s.isLabelled(pool, before) {
				options.Changed(pool)
			}
		},
	})
	return s
}

// Load reads an installation's records once, for a command that does not watch. On an error the store is empty.
func Load(ctx context.Context, client kubernetes.Interface, namespace, instance string) (*Store, error) {
	s := New(Options{Namespace: namespace, Instance: instance, ReadOnly: true})
	records, err := client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: provisioner.LabelInstance + "=" + instance})
	if err != nil {
		return s, fmt.Errorf("read the stored overrides: %w", err)
	}
	for i := range records.Items {
		s.records.cache.Wrote(&records.Items[i])
	}
	return s, nil
}

// Start watches the records until ctx ends. It needs a client.
func (s *Store) Start(ctx context.Context) { s.records.Start(ctx) }

// Problem says why records may be missing or out of date, and is nil if none can be.
func (s *Store) Problem() error {
	if s.options.Client == nil {
		return nil
	}
	return s.records.Problem()
}

// Get returns the latest known record of a pool.
func (s *Store) Get(pool string) Stored { return s.stored(pool, s.records.Get(pool)) }

// Pools names the pools that have a record.
func (s *Store) Pools() []string {
	return slices.DeleteFunc(s.records.Keys(), func(pool string) bool {
		item := s.records.Get(pool)
		return item == nil || !s.isLabelled(pool, item)
	})
}

// Delete removes a pool's record, and fails if it has changed since it was read.
func (s *Store) Delete(ctx context.Context, pool string, read Stored) error {
	if !read.Exists {
		return nil
	}
	if err := s.records.Delete(ctx, read.item); err != nil {
		return err
	}
	s.options.Changed(pool)
	return nil
}

func (s *Store) stored(pool string, item *Item[Record]) Stored {
	if item == nil {
		return Stored{Record: Record{Origin: OriginFile}}
	}
	stored := Stored{Exists: true, item: item}
	switch {
	case !s.isLabelled(pool, item):
		stored.Err = fmt.Errorf("%w: ConfigMap %s is not Forewarm's, or has lost the labels %s", ErrUnreadable, item.Name, s.labels(pool))
	case item.Err != nil:
		stored.Err = fmt.Errorf("%w: %w", ErrUnreadable, item.Err)
	default:
		stored.Record = item.Value
	}
	return stored
}

func (s *Store) labels(pool string) labels.Set {
	return labels.Set{provisioner.LabelInstance: s.options.Instance, provisioner.LabelPool: pool}
}

// isLabelled is false for a damaged record, or else a copy that someone keeps. That freezes a pool, but does not make one.
func (s *Store) isLabelled(pool string, object metav1.Object) bool {
	return s.labels(pool).AsSelectorPreValidated().Matches(labels.Set(object.GetLabels()))
}

// keyOf gives the pool whose record a ConfigMap is, or "".
func (s *Store) keyOf(configMap *corev1.ConfigMap) string {
	pool, named := s.poolOf(configMap.Name)
	// Someone else's ConfigMap may have a record's name by chance. One that has been a record is a damaged one.
	if named && (s.isLabelled(pool, configMap) || configMap.Data["format"] != "" || s.records.Get(pool) != nil) {
		return pool
	}
	return ""
}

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
