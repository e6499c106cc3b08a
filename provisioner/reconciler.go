package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
)

// A Reconciler keeps pools' objects in a cluster, and reports on them. Its methods are safe to call concurrently.
type Reconciler struct {
	options Options
	// rediscoverEvery is how soon a CRD that is installed later gets noticed.
	rediscoverEvery                time.Duration
	shortWait, longWait, costStall time.Duration
	// started holds the context of Start, once that is called.
	started chan context.Context

	nodePools *nodePoolAPI
	scopes    map[string]*scope // by namespace; "" is the whole cluster
	cluster   *cluster.Picture
	classes   *watch.Cache[*class]
	// classTurn is held while a priority class is created.
	classTurn chan struct{}
	// tablesMu is held while a node is measured, so the last to write a row has read the latest.
	tablesMu sync.Mutex
	tables   map[tableKey]*nodeTable
	// buffered is the free room that CapacityBuffers keep, and counted the free room by which pools are warm. Bought has only nodes, for guards.
	buffered, counted, bought roomIndex
	givingWay                 givingWay
	deadlines                 deadlines
	// events maps a namespace and a field selector to a *watch.Cache[*event].
	events sync.Map

	mu    sync.Mutex
	known map[string]*history // the pools that were asked about
}

// These are the Reconciler's two uses of pods. No pool can have such a name.
const ownPods, roomOnNodes = "(own pods)", "(room on nodes)"

// NewReconciler returns a Reconciler that knows nothing until Start.
func NewReconciler(options Options) *Reconciler {
	if options.Changed == nil {
		options.Changed = func(string) {}
	}
	r := &Reconciler{
		options: options, rediscoverEvery: 5 * time.Second, shortWait: shortWait, longWait: longWait, costStall: costStall,
		started: make(chan context.Context, 1), classTurn: make(chan struct{}, 1),
		scopes: map[string]*scope{}, known: map[string]*history{},
		cluster: cluster.New(options.Client, options.Owner.poolOfPod), tables: map[tableKey]*nodeTable{},
		givingWay: givingWay{due: make(chan struct{}, 1)},
	}
	namespaces := options.Namespaces
	if len(namespaces) == 0 || slices.Contains(namespaces, metav1.NamespaceAll) {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range namespaces {
		r.scopes[namespace] = r.newScope(namespace)
	}
	r.classes, r.nodePools = r.newClassCache(), r.newNodePoolAPI()
	r.cluster.Pods.Want(ownPods, namespaces...)
	r.cluster.Listen(listener{r})
	return r
}

// Start watches the cluster until ctx ends. It does not block. Call it once.
func (r *Reconciler) Start(ctx context.Context) {
	r.started <- ctx
	r.cluster.Start(ctx)
	go r.classes.Run(ctx)
	go r.runGivingWay(ctx)
	go r.nodePools.findLeftBehind(ctx)
	for _, s := range r.scopes {
		go s.deployments.Run(ctx)
		go s.daemonSets.Run(ctx)
		go s.quotas.Run(ctx)
		go r.followBuffers(ctx, s)
	}
}

// Cluster is the picture of the nodes and pods that the Reconciler works from.
func (r *Reconciler) Cluster() *cluster.Picture { return r.cluster }

// runLater runs a watch that not every cluster needs. It waits for Start.
func (r *Reconciler) runLater(run func(context.Context)) {
	ctx := <-r.started
	r.started <- ctx
	run(ctx)
}

// Synced reports whether the cluster has been read. A namespace that is forbidden does not hold up the others.
func (r *Reconciler) Synced() bool {
	var loaded bool
	for _, s := range r.scopes {
		if s.loaded() {
			loaded = true
		} else if !apierrors.IsForbidden(s.problem()) {
			return false
		}
	}
	return loaded && r.cluster.Nodes.Loaded() && r.classes.Loaded()
}

// Count gives the count that the cluster holds for a pool, and whether the pool has any object.
func (r *Reconciler) Count(pool string) (n int, exists bool) {
	owned := r.owned(pool)
	for _, o := range owned {
		if n = max(n, o.state.replicas); o.isPerNode() {
			n = max(n, 1)
		}
	}
	for _, live := range r.nodePools.keptBy(pool) {
		n, exists = max(n, live.replicas-r.nodePools.nodesOf(live.Name).busy), true
	}
	return n, exists || len(owned) > 0
}

// Pools names, in order, the pools that have objects in the cluster.
func (r *Reconciler) Pools() []string {
	pools := r.nodePools.pools.Groups()
	for _, s := range r.scopes {
		for _, o := range s.writable() {
			pools = append(pools, o.pool)
		}
	}
	slices.Sort(pools)
	return slices.Compact(pools)
}

// Delete removes a pool's objects, in whichever namespace they are. The priority classes stay, and a NodePool is left at its busy nodes.
// An object that has changed since it was last seen stays too, and that is an error: try again.
func (r *Reconciler) Delete(ctx context.Context, pool string) error {
	if !r.Synced() {
		return fmt.Errorf("delete pool %s: the cluster has not been read yet", pool)
	}
	released := r.removeReleased(ctx, pool)
	// Controllers write status all the time, so a conflict mostly means that the watch is a moment behind.
	err := retry.RetryOnConflict(wait.Backoff{Duration: 20 * time.Millisecond, Factor: 2, Steps: 6}, func() error {
		var errs []error
		for _, o := range r.owned(pool) {
			errs = append(errs, o.in.remove(ctx, o))
		}
		return errors.Join(errs...)
	})
	if err = errors.Join(released, err, r.nodePools.release(ctx, pool)); err == nil {
		r.Forget(pool)
	}
	return err
}

// Forget drops what is kept in memory of a pool, and writes nothing. It is for a replica that does not call Delete.
func (r *Reconciler) Forget(pool string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.known, pool)
	r.counted.set(pool, nil)
	r.bought.set(pool, nil)
	r.dropTables(pool)
}

// owned leaves out objects that are already being deleted.
func (r *Reconciler) owned(pool string) (owned []*object) {
	for _, s := range r.scopes {
		owned = append(owned, s.objects(stem(objectName(pool)))...)
	}
	return slices.DeleteFunc(owned, func(o *object) bool { return !o.writable() || o.pool != pool })
}

// scopeOf returns nil for a namespace that is not watched.
func (r *Reconciler) scopeOf(namespace string) *scope {
	return cmp.Or(r.scopes[namespace], r.scopes[metav1.NamespaceAll])
}

// track records an interest in a pool. It must come before reading the caches, or a change in between would wake nobody.
func (r *Reconciler) track(spec Spec) *history {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known[spec.Name] == nil {
		r.known[spec.Name] = &history{name: spec.Name, stem: stem(spec.placeholderName())}
	}
	h := r.known[spec.Name]
	h.ownedBy.Store(spec.OwnedBy)
	backend := spec.Backend
	if spec.DisablePlaceholders {
		backend = ""
	}
	if h.backend != backend || h.fillsNodes != spec.FillNode {
		r.dropTables(spec.Name)
	}
	h.hasSample = spec.Sample != nil
	if h.namespace, h.backend, h.fillsNodes = spec.Namespace, backend, spec.FillNode; spec.usesFreeRoom() || spec.FillNode {
		r.cluster.Pods.Want(roomOnNodes, metav1.NamespaceAll)
	}
	return h
}

func (r *Reconciler) historyOf(pool string) *history {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.known[pool]
}

// Owner says whose objects these are.
type Owner struct {
	// Instance is the value of LabelInstance. Objects without it are never changed. The default is "forewarm".
	Instance string
	// Home is the daemon's namespace. It is recorded as AnnotationHome, and objects with another home are never changed.
	// An object with none is adopted. If Home is empty, it is neither recorded nor checked.
	Home string
	// Reference, if set, goes on every object, so that deleting its target removes them. The target must be cluster-scoped.
	Reference *metav1.OwnerReference
}

// Target is what a pool should be now.
type Target struct {
	Spec  Spec
	Count int
	// Reason is quoted in the Event for a change of count.
	Reason string
	// InUse is for a backend of whole nodes: the busy ones that Count was decided from. A floor then buys no node for a pod that has landed since.
	InUse *int
}

// Options configure a Reconciler. Only Client is required.
type Options struct {
	Client kubernetes.Interface
	// Dynamic is needed for BackendCapacityBuffer and BackendNodePool.
	Dynamic dynamic.Interface
	Owner   Owner
	// Namespaces are those that pools may live in. If it is empty, the whole cluster is watched.
	Namespaces []string
	// Changed is called when a pool's objects, pods or nodes change: often, and from many goroutines. It must not block.
	Changed  func(pool string)
	Recorder Recorder
}
