package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
)

// A Reconciler keeps pools' objects in a cluster, and reports on them. Its methods are safe to call concurrently.
type Reconciler struct {
	options Options
	// rediscoverEvery is how soon a CRD that is installed later gets noticed.
	rediscoverEvery        time.Duration
	patience, longPatience time.Duration

	scopes    map[string]*scope // by namespace; "" is the whole cluster
	nodes     *watcher[*node]
	classes   *watcher[*class]
	occupants *watcher[*occupant]
	// needOccupants closes when the first pool with a buffer turns up. Until then other people's pods are not watched.
	needOccupants chan struct{}
	firstBuffer   sync.Once
	classTurn     chan struct{}

	mu          sync.Mutex
	known       map[string]*history // the pools that were asked about
	bufferPools map[string]bool
}

// NewReconciler returns a Reconciler that knows nothing until Start.
func NewReconciler(options Options) *Reconciler {
	if options.Changed == nil {
		options.Changed = func(string) {}
	}
	r := &Reconciler{
		options: options, rediscoverEvery: 5 * time.Second, scopes: map[string]*scope{},
		needOccupants: make(chan struct{}), known: map[string]*history{}, bufferPools: map[string]bool{},
	}
	r.patience, r.longPatience = defaultPatience, longPatience
	r.classTurn = make(chan struct{}, 1)
	namespaces := options.Namespaces
	if len(namespaces) == 0 || slices.Contains(namespaces, metav1.NamespaceAll) {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		r.scopes[namespace] = r.newScope(namespace)
	}
	r.nodes = newWatcher(options.Client.CoreV1().Nodes(), watchOptions[*node]{
		what: "nodes", example: &corev1.Node{}, clientset: options.Client, trim: trimNode,
		changed: r.nodeChanged, healthChanged: r.healthChanged,
	})
	r.classes = r.newClassWatcher()
	r.occupants = r.newOccupantWatcher()
	return r
}

// Start watches the cluster until ctx ends. It does not block. Call it once.
func (r *Reconciler) Start(ctx context.Context) {
	go r.nodes.run(ctx)
	go r.classes.run(ctx)
	for _, s := range r.scopes {
		r.startScope(ctx, s)
	}
	go func() {
		select {
		case <-r.needOccupants:
			r.occupants.run(ctx)
		case <-ctx.Done():
		}
	}()
}

// Synced reports whether the cluster has been read. A namespace that is forbidden does not hold up the others.
func (r *Reconciler) Synced() bool {
	var loaded bool
	for _, s := range r.scopes {
		if s.hasLoaded() {
			loaded = true
		} else if !apierrors.IsForbidden(s.health()) {
			return false
		}
	}
	return loaded && r.nodes.hasLoaded() && r.classes.hasLoaded()
}

// Count gives the count that the cluster holds for a pool, and whether the pool has any object.
func (r *Reconciler) Count(pool string) (n int, exists bool) {
	owned := r.owned(pool)
	for _, o := range owned {
		n = max(n, o.state.replicas)
	}
	return n, len(owned) > 0
}

// Pools names, in order, the pools that have objects in the cluster.
func (r *Reconciler) Pools() []string {
	var pools []string
	for _, s := range r.scopes {
		for _, c := range s.collections() {
			pools = append(pools, c.groups()...)
		}
	}
	slices.Sort(pools)
	return slices.DeleteFunc(slices.Compact(pools), func(pool string) bool { return len(r.owned(pool)) == 0 })
}

// Delete removes a pool's objects, in whichever namespace they are. The priority classes stay.
// An object that has changed since it was last seen stays too, and that is an error: try again.
func (r *Reconciler) Delete(ctx context.Context, pool string) error {
	if !r.Synced() {
		return fmt.Errorf("delete pool %s: the cluster has not been read yet", pool)
	}
	// Controllers write status all the time, so a conflict mostly means that the watch is a moment behind.
	err := retry.RetryOnConflict(wait.Backoff{Duration: 20 * time.Millisecond, Factor: 2, Steps: 6}, func() error {
		var errs []error
		for _, o := range r.owned(pool) {
			errs = append(errs, o.in.remove(ctx, o.object))
		}
		return errors.Join(errs...)
	})
	if err == nil {
		r.Forget(pool)
	}
	return err
}

// Forget drops what is kept in memory of a pool, and writes nothing. It is for a replica that does not call Delete.
func (r *Reconciler) Forget(pool string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.known, pool)
	delete(r.bufferPools, pool)
}

// A located object knows its collection.
type located struct {
	*object
	in *collection
}

// owned leaves out objects that are already being deleted.
func (r *Reconciler) owned(pool string) []located {
	var owned []located
	for _, s := range r.scopes {
		for _, c := range s.collections() {
			for _, o := range c.list(pool) {
				if o.owned && o.DeletionTimestamp == nil {
					owned = append(owned, located{o, c})
				}
			}
		}
	}
	return owned
}

// scopeOf returns nil for a namespace that is not watched.
func (r *Reconciler) scopeOf(namespace string) *scope {
	return cmp.Or(r.scopes[namespace], r.scopes[metav1.NamespaceAll])
}

// note records an interest in a pool. It must come before reading the caches, or a change in between would wake nobody.
func (r *Reconciler) note(spec Spec) *history {
	r.mu.Lock()
	defer r.mu.Unlock()
	if spec.usesBuffer() {
		r.bufferPools[spec.Name] = true
		r.firstBuffer.Do(func() { close(r.needOccupants) })
	} else {
		delete(r.bufferPools, spec.Name)
	}
	if r.known[spec.Name] == nil {
		r.known[spec.Name] = &history{}
	}
	return r.known[spec.Name]
}

func (r *Reconciler) historyOf(pool string) *history {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known[pool]
}

func (r *Reconciler) poolsWithBuffers() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.bufferPools))
}

func (r *Reconciler) wake(pools ...string) {
	for _, pool := range pools {
		if pool != "" {
			r.options.Changed(pool)
		}
	}
}

func (r *Reconciler) wakeIfKnown(pool string) {
	if r.historyOf(pool) != nil {
		r.wake(pool)
	}
}

func (r *Reconciler) wakeAll() {
	r.mu.Lock()
	pools := slices.Collect(maps.Keys(r.known))
	r.mu.Unlock()
	r.wake(pools...)
}

func (r *Reconciler) healthChanged(error) { r.wakeAll() }

func (r *Reconciler) objectChanged(before, after *object) {
	if o := cmp.Or(after, before); o.owned || before != nil && before.owned {
		r.wake(o.pool)
	} else {
		r.wakeIfKnown(o.pool)
	}
}

func (r *Reconciler) podChanged(before, after *pod) {
	if after == nil && before.preempted && before.role == RolePlaceholder {
		if h := r.historyOf(before.pool); h != nil {
			h.preemptions.Add(1)
		}
	}
	if before != nil && (after == nil || after.pool != before.pool) {
		r.wake(before.pool)
	}
	if after != nil {
		r.wake(after.pool)
	}
}

func (r *Reconciler) nodeChanged(before, after *node) {
	if before.sameAs(after) {
		return
	}
	for _, s := range r.scopes {
		for _, p := range s.pods.indexed(nodeIndex, cmp.Or(after, before).Name) {
			r.wake(p.pool)
		}
	}
	r.wake(r.poolsWithBuffers()...)
}
