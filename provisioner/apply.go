package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

const (
	// shortWait is how long a count may wait for a lesser write. A floor still falls before Karpenter's one-second batch closes.
	shortWait = 300 * time.Millisecond
	// longWait is for the priority class, without which a new pool cannot start.
	longWait = 2 * time.Second
)

// Apply brings a pool's objects to the target, and writes nothing if they are there. It is ApplyCount and then ApplyUpkeep.
// Calls for one pool must not overlap.
//
// An error means: try again, with back-off. What no retry can cure is a condition in Status instead: a name conflict,
// a namespace that is not watched, a missing CRD. A write that loses a race is no error either while the watch works,
// since Changed follows it.
func (r *Reconciler) Apply(ctx context.Context, target Target, now time.Time) error {
	if _, err := r.prepare(target, now); err != nil {
		return err
	}
	return errors.Join(r.ApplyCount(ctx, target, now), r.ApplyUpkeep(ctx, target, now))
}

// ApplyCount is the urgent half of Apply: it writes the object that holds the count, and waits only briefly for anything else.
// Calls for one pool must not overlap each other, but may overlap ApplyUpkeep.
func (r *Reconciler) ApplyCount(ctx context.Context, target Target, now time.Time) error {
	v, err := r.prepare(target, now)
	if err != nil {
		return err
	}
	if v != nil && v.backend != nil {
		if v.spec.usesPlaceholderClass() {
			wait := r.shortWait
			if v.main == nil {
				wait = r.longWait
			}
			brief, cancel := context.WithTimeout(ctx, wait)
			_ = r.ensureClass(brief, placeholderClass(r.options.Owner)) // ApplyUpkeep tries again for longer, and returns the error
			cancel()
		}
		err = v.backend.applyCount(ctx, v, r.withSafeCount(target, v.spec.podClass()))
	}
	_, kept := r.leftovers(target.Spec)
	return errors.Join(err, r.scale(ctx, kept, target.Count, target.Reason))
}

// ApplyUpkeep is the rest of Apply: the image cache, its pods' labels, refreshes, repairs, guards, markers, and the removal of objects that the pool
// has left behind. An admission webhook can make it slow, so give it a minute.
// Calls for one pool must not overlap each other, but may overlap ApplyCount.
func (r *Reconciler) ApplyUpkeep(ctx context.Context, target Target, now time.Time) error {
	v, err := r.prepare(target, now)
	if err != nil {
		return err
	}
	var errs []error
	if v != nil {
		if v.spec.usesPlaceholderClass() {
			errs = append(errs, r.ensureClass(ctx, placeholderClass(r.options.Owner)))
		}
		if v.backend != nil {
			errs = append(errs, v.backend.applyUpkeep(ctx, v, target), v.repair(ctx))
		}
		errs = append(errs, v.cache.apply(ctx), v.steps.apply(ctx), v.applyGuards(ctx), v.applyMarkers(ctx, target.Count))
	}
	return errors.Join(append(errs, r.removeReleased(ctx, target.Spec.Name), r.removeReplaced(ctx, target.Spec))...)
}

// prepare gives no view of a pool whose namespace is not watched.
func (r *Reconciler) prepare(target Target, now time.Time) (*view, error) {
	spec := target.Spec
	if err := target.validate(); err != nil {
		return nil, fmt.Errorf("apply pool %q: %w", spec.Name, err)
	}
	h := r.track(spec)
	s := r.scopeOf(spec.Namespace)
	if s == nil {
		return nil, nil
	}
	if !s.loaded() || !r.cluster.Nodes.Loaded() || !r.classes.Loaded() {
		return nil, fmt.Errorf("apply pool %s: %w", spec.Name, cmp.Or(watch.FirstProblem(s.problem(), r.cluster.Nodes.Problem(), r.classes.Problem()), watch.ErrLoading))
	}
	return r.view(s, spec, now, h), nil
}

// Scale writes only the count of a pool whose shape is not known. It can only lower a nodePool or perNode pool.
// It writes nothing if the count is there, or if the pool has no such object. What Apply says of calls and errors holds here too.
func (r *Reconciler) Scale(ctx context.Context, pool string, count int, reason string) error {
	if count < 0 || count > math.MaxInt32 {
		return fmt.Errorf("scale pool %s: the count %d is out of range", pool, count)
	}
	if !r.Synced() {
		return fmt.Errorf("scale pool %s: the cluster has not been read yet", pool)
	}
	errs := []error{r.scale(ctx, r.owned(pool), count, reason), r.removeReleased(ctx, pool)}
	for _, live := range r.nodePools.keptBy(pool) {
		errs = append(errs, r.nodePools.lower(ctx, live.Name, pool, count, reason))
	}
	return errors.Join(errs...)
}

// scale skips the kinds that have no count.
func (r *Reconciler) scale(ctx context.Context, objects []*object, count int, reason string) error {
	var errs []error
	for _, o := range objects {
		safe := r.withSafeCount(Target{Count: count, Reason: reason}, o.class)
		if o.isPerNode() && safe.Count == 0 {
			errs = append(errs, r.switchOff(ctx, o, safe.Reason))
		}
		want := state{o.state.shape, patched{o.state.homeRecorded, safe.Count}}
		if _, differs := o.in.differences(o, want); differs && o.in.Kind != kindDaemonSet && o.in.Kind != kindPodTemplate {
			stored, err := o.in.scale(ctx, o, want)
			r.recordCount(o, stored, safe.Reason)
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}

func (t Target) validate() error {
	switch spec := t.Spec; {
	case spec.Name == "" || spec.Namespace == "":
		return errors.New("it needs a name and a namespace")
	case !poolName.MatchString(spec.Name) || len(spec.Name) > 63:
		return errors.New("a name is at most 40 lower-case letters and digits, or namespace.name in at most 63 characters")
	case t.Count < 0 || t.Count > math.MaxInt32:
		return fmt.Errorf("the count %d is out of range", t.Count)
	case spec.Backend != "" && spec.Backend != spec.Backend.registration().name:
		return fmt.Errorf("the backend %q is not one of %v", spec.Backend, BackendNames())
	case len(spec.Warmup.Steps) > 0 && spec.Cache.DisableDaemonSet:
		return errors.New("warm-up steps need the image cache's DaemonSet")
	case (spec.Backend == BackendNodePool) != (spec.NodePool != ""):
		return errors.New("NodePool goes with BackendNodePool, and with no other")
	case spec.Cache.IdleImage == "" && (spec.UsesDaemonSet() || spec.cachesOnPlaceholders()):
		return errors.New("caching images needs an image that holds /forewarm-idle")
	}
	return nil
}

// writeCount brings the object that holds the count to want.
func (v *view) writeCount(ctx context.Context, c *collection, want manifest, reason string) error {
	stored, err := c.converge(ctx, v.main, want)
	v.r.recordCount(v.main, stored, reason)
	return err
}

// wantedObjects names the objects that a pool should have. If it has placeholders, the first holds their count.
func wantedObjects(spec Spec) (ids []objectID) {
	if b := spec.backend(); b != nil {
		ids = b.objects(spec)
	}
	if spec.UsesDaemonSet() {
		ids = append(ids, spec.cacheID())
	}
	if spec.warmsUp() {
		ids = append(ids, spec.warmupID())
	}
	return ids
}

// leftovers are the pool's objects of other kinds and namespaces. One whose successor cannot be made is kept,
// and follows the count: a mistyped namespace then neither loses the capacity nor holds it for ever.
func (r *Reconciler) leftovers(spec Spec) (replaced, kept []*object) {
	owned, wanted := r.owned(spec.Name), wantedObjects(spec)
	exists := func(id objectID) bool {
		return slices.ContainsFunc(owned, func(o *object) bool { return o.id() == id }) ||
			slices.ContainsFunc(r.nodePools.keptBy(spec.Name), func(live *nodePool) bool { return nodePoolID(live.Name) == id })
	}
	for _, o := range owned {
		switch isCache := o.Name != spec.placeholderName(); {
		case slices.Contains(wanted, o.id()):
		case o.Name == spec.warmupName():
			replaced = append(replaced, o)
		case isCache && spec.UsesDaemonSet() && !exists(spec.cacheID()), !isCache && !spec.DisablePlaceholders && !exists(wanted[0]):
			kept = append(kept, o)
		default:
			replaced = append(replaced, o)
		}
	}
	return replaced, kept
}

func (r *Reconciler) removeReplaced(ctx context.Context, spec Spec) error {
	errs := []error{r.nodePools.release(ctx, spec.Name, wantedObjects(spec)...)}
	replaced, _ := r.leftovers(spec)
	for _, o := range replaced {
		errs = append(errs, unlessWatched(o.in.Watch, o.in.remove(ctx, o)))
	}
	return errors.Join(errs...)
}
