// Package warmpool follows the cluster's WarmPools, and writes their status.
package warmpool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/pool/boundary"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/store"
)

var errNotWatched = errors.New("they are not watched")

// Options connect a Set to the daemon. No callback may block.
type Options struct {
	Client dynamic.Interface
	// File gives the configuration in force.
	File func() *config.File
	// Changed announces a WarmPool that has come, gone or changed its spec, and StatusChanged any other change to one.
	Changed, StatusChanged func(pool string)
	// StateChanged is called when the answer of Problem changes.
	StateChanged func()
}

// A Set is the cluster's WarmPools. It implements definition.WarmPools, and is safe for concurrent use.
type Set struct {
	options Options

	mu      sync.Mutex
	problem func() error // nil until Start
	entries map[string]*entry
	// byAge has each namespace's entries, oldest first.
	byAge map[string][]*entry
}

type entry struct {
	pool    *definition.WarmPool
	status  Status
	version string
	// lastApplied is the generation whose objects this replica last wrote, and lastWrite when it last wrote the status.
	lastApplied *definition.WarmPool
	lastWrite   time.Time
}

// NewSet returns a Set that knows nothing until Start.
func NewSet(options Options) *Set {
	return &Set{options: options, entries: map[string]*entry{}, byAge: map[string][]*entry{}}
}

// Load lists the WarmPools once, for a command that does not watch. Problem gives the outcome.
func Load(ctx context.Context, cluster dynamic.Interface, file *config.File) *Set {
	s := NewSet(Options{File: func() *config.File { return file }, Changed: func(string) {}, StatusChanged: func(string) {}})
	list, err := client{cluster.Resource(Resource)}.List(ctx, metav1.ListOptions{})
	s.problem = func() error { return err }
	for i := 0; err == nil && i < len(list.Items); i++ {
		s.put(trim(&list.Items[i]))
	}
	return s
}

// Start watches the whole cluster until ctx ends. A second call does nothing.
func (s *Set) Start(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.problem != nil {
		return
	}
	s.problem = watch.Start(ctx, watch.Options[*unstructured.Unstructured, *object]{
		Resource: "WarmPools", Source: watch.From(client{s.options.Client.Resource(Resource)}, s.options.Client),
		Example: &unstructured.Unstructured{}, Trim: trim, StateChanged: s.options.StateChanged,
		Changed: func(before, after *object) {
			if after != nil {
				s.put(after)
			} else {
				s.remove(before)
			}
		},
	}).Problem
}

// Problem says why WarmPools may be missing or out of date. It is nil if none can be, and before Start.
func (s *Set) Problem() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.problem == nil {
		return nil
	}
	return s.problem()
}

// Get implements definition.WarmPools.
func (s *Set) Get(pool string) (*definition.WarmPool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e := s.entries[pool]; {
	case e != nil:
		return e.pool, nil
	case s.problem == nil:
		return nil, errNotWatched
	}
	return nil, s.problem()
}

// Names implements definition.WarmPools.
func (s *Set) Names() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.entries))
}

// lookUp gives a WarmPool and the status that the cluster holds for it.
func (s *Set) lookUp(pool string) (found entry, exists bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[pool]; e != nil {
		return *e, true
	}
	return entry{}, false
}

// update does nothing to a WarmPool that has gone.
func (s *Set) update(pool string, change func(*entry)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if e := s.entries[pool]; e != nil {
		change(e)
	}
}

// put and remove are called from one goroutine.
func (s *Set) put(o *object) {
	name := o.poolName()
	switch last, known := s.lookUp(name); {
	case o.DeletionTimestamp != nil:
		s.remove(o)
	case !known || last.pool.Identity.UID != o.UID:
		s.remove(o)
		s.add(&entry{pool: o.warmPool(), status: o.status, version: o.ResourceVersion})
	case last.pool.Generation == o.Generation:
		s.update(name, func(e *entry) { e.status, e.version = o.status, o.ResourceVersion })
		s.options.StatusChanged(name)
	default:
		next := o.warmPool()
		next.Surplus = last.pool.Surplus
		// The status may not have caught up with the last generation.
		if spec, _ := last.pool.InForce(s.options.File()); spec != nil {
			next.LastGood = spec
		}
		s.update(name, func(e *entry) { e.pool, e.status, e.version = next, o.status, o.ResourceVersion })
		s.options.Changed(name)
	}
}

func (s *Set) add(e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	name, namespace := e.pool.PoolName(), e.pool.Namespace
	at, _ := slices.BinarySearchFunc(s.byAge[namespace], e, olderFirst)
	s.entries[name], s.byAge[namespace] = e, slices.Insert(s.byAge[namespace], at, e)
	s.rank(namespace, at, boundary.MaxPerNamespace)
	s.options.Changed(name)
}

func (s *Set) remove(o *object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	e := s.entries[o.poolName()]
	if e == nil {
		return
	}
	delete(s.entries, o.poolName())
	if s.byAge[o.Namespace] = slices.DeleteFunc(s.byAge[o.Namespace], func(other *entry) bool { return other == e }); len(s.byAge[o.Namespace]) == 0 {
		delete(s.byAge, o.Namespace)
	}
	s.rank(o.Namespace, boundary.MaxPerNamespace-1)
	s.options.Changed(o.poolName())
}

// rank settles whether the entries at some places in a namespace are surplus. The caller holds the lock.
func (s *Set) rank(namespace string, places ...int) {
	for _, place := range places {
		siblings, surplus := s.byAge[namespace], place >= boundary.MaxPerNamespace
		if place < len(siblings) && siblings[place].pool.Surplus != surplus {
			pool := *siblings[place].pool
			pool.Surplus = surplus
			siblings[place].pool = &pool
			s.options.Changed(pool.PoolName())
		}
	}
}

func olderFirst(a, b *entry) int {
	return cmp.Or(a.pool.Identity.CreatedAt.Compare(b.pool.Identity.CreatedAt), cmp.Compare(a.pool.Name, b.pool.Name))
}

// Resource is the CRD's.
var Resource = schema.GroupVersionResource{Group: "forewarm.io", Version: "v1alpha1", Resource: "warmpools"}

// ErrNoCRD is why WarmPools cannot be listed in a cluster that lacks their CRD.
var ErrNoCRD = errors.New("the WarmPool CRD is not installed")

// An object is what is kept of a WarmPool.
type object struct {
	metav1.ObjectMeta
	spec   json.RawMessage
	status Status
}

func (o *object) poolName() string {
	return config.WarmPool{Namespace: o.Namespace, Name: o.Name}.PoolName()
}

func (o *object) warmPool() *definition.WarmPool {
	w := &definition.WarmPool{
		WarmPool:   config.WarmPool{Namespace: o.Namespace, Name: o.Name, Spec: o.spec},
		Identity:   store.WarmPoolIdentity{UID: o.UID, CreatedAt: o.CreationTimestamp.UTC()},
		Generation: o.Generation,
	}
	if accepted := o.status.AcceptedSpec; accepted != "" {
		w.LastGood = json.RawMessage(accepted)
	}
	return w
}

func trim(live *unstructured.Unstructured) *object {
	o := &object{ObjectMeta: metav1.ObjectMeta{
		Namespace: live.GetNamespace(), Name: live.GetName(), UID: live.GetUID(), ResourceVersion: live.GetResourceVersion(),
		Generation: live.GetGeneration(), CreationTimestamp: live.GetCreationTimestamp(), DeletionTimestamp: live.GetDeletionTimestamp(),
	}}
	// Both came from JSON, so they encode.
	if o.spec, _ = json.Marshal(live.Object["spec"]); len(o.spec) > boundary.MaxSpecBytes {
		o.spec = oversized
	}
	status, _ := json.Marshal(live.Object["status"])
	if len(status) > 4*boundary.MaxSpecBytes || json.Unmarshal(status, &o.status) != nil {
		o.status = Status{} // Forewarm did not write that
	}
	return o
}

// oversized stands for any spec that is too large, which the parser refuses unread.
var oversized = make(json.RawMessage, boundary.MaxSpecBytes+1)

// client turns a missing CRD into an error that the watch retries at its usual pace.
type client struct{ dynamic.ResourceInterface }

func (c client) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list, err := c.ResourceInterface.List(ctx, options)
	return list, explained(err)
}

func (c client) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	stream, err := c.ResourceInterface.Watch(ctx, options)
	return stream, explained(err)
}

func explained(err error) error {
	if apierrors.IsNotFound(err) {
		return ErrNoCRD
	}
	return err
}
