package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	// defaultPatience is how long a count may wait for a lesser write. A floor still falls before Karpenter's one-second batch closes.
	defaultPatience = 300 * time.Millisecond
	// longPatience is for writes that are making progress, or that a new pool cannot start without.
	longPatience = 2 * time.Second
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
	var errs []error
	if v != nil && !target.Spec.DisablePlaceholders {
		want := Render(r.options.Owner, target.Spec, target.Count)
		if target.Spec.PriorityClassName == "" {
			patience := r.patience
			if _, exists := r.Count(target.Spec.Name); !exists {
				patience = r.longPatience
			}
			brief, cancel := context.WithTimeout(ctx, patience)
			_ = r.ensureClass(brief, want.PriorityClasses[0]) // ApplyUpkeep tries again for longer, and returns the error
			cancel()
		}
		if want.Deployment != nil {
			errs = append(errs, r.applyDeployment(ctx, v, want.Deployment, target))
		} else {
			errs = append(errs, r.applyBuffer(ctx, v, want, target))
		}
	}
	_, kept := r.leftovers(target.Spec)
	for _, o := range kept {
		errs = append(errs, r.applyCount(ctx, o, target.Count, target.Reason))
	}
	return errors.Join(errs...)
}

// ApplyUpkeep is the rest of Apply: the image cache, its pods' labels, refreshes, and the removal of objects that the pool
// has left behind. An admission webhook can make it slow, so give it a minute.
// Calls for one pool must not overlap each other, but may overlap ApplyCount.
func (r *Reconciler) ApplyUpkeep(ctx context.Context, target Target, now time.Time) error {
	v, err := r.prepare(target, now)
	if err != nil {
		return err
	}
	if v == nil {
		return r.removeReplaced(ctx, target.Spec)
	}
	var errs []error
	spec := target.Spec
	breaker, trippedAt := v.breaker()
	spec.Cache.BreakerOpen = breaker.Open
	want := Render(r.options.Owner, spec, target.Count)
	for _, class := range want.PriorityClasses {
		errs = append(errs, r.ensureClass(ctx, class))
	}
	if v.buffer != nil {
		_, err := v.bufferAPI.templates.converge(ctx, v.template, want.PodTemplate)
		errs = append(errs, err)
	}
	if want.DaemonSet != nil {
		stored, err := r.applyCache(ctx, v, want.DaemonSet, breaker, trippedAt)
		errs = append(errs, err)
		if live := cmp.Or(stored, v.daemonSet); live.writable() {
			errs = append(errs, r.applyCachePods(ctx, v, live, want.DaemonSet, breaker))
		}
	}
	return errors.Join(append(errs, r.removeReplaced(ctx, spec), eachPod(v.dueForRefresh(), func(p *pod) error { return v.scope.pods.remove(ctx, p) }))...)
}

func (r *Reconciler) removeReplaced(ctx context.Context, spec Spec) error {
	var errs []error
	replaced, _ := r.leftovers(spec)
	for _, o := range replaced {
		err := o.in.remove(ctx, o.object)
		if overtaken(err) {
			err = o.in.lostRace(err)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// prepare gives no view of a pool whose namespace is not watched.
func (r *Reconciler) prepare(target Target, now time.Time) (*view, error) {
	spec := target.Spec
	if err := target.validate(); err != nil {
		return nil, fmt.Errorf("apply pool %q: %w", spec.Name, err)
	}
	h := r.note(spec)
	s := r.scopeOf(spec.Namespace)
	if s == nil {
		return nil, nil
	}
	if !s.hasLoaded() || !r.nodes.hasLoaded() || !r.classes.hasLoaded() {
		return nil, fmt.Errorf("apply pool %s: %w", spec.Name, cmp.Or(firstFailure(s.health(), r.nodes.health(), r.classes.health()), errLoading))
	}
	return r.view(s, spec, now, h), nil
}

// Scale writes only the count of a pool's Deployment or CapacityBuffer, for a pool whose shape is not known.
// It writes nothing if the count is there, or if the pool has no such object. What Apply says of calls and errors holds here too.
func (r *Reconciler) Scale(ctx context.Context, pool string, count int, reason string) error {
	if count < 0 || count > math.MaxInt32 {
		return fmt.Errorf("scale pool %s: the count %d is out of range", pool, count)
	}
	if !r.Synced() {
		return fmt.Errorf("scale pool %s: the cluster has not been read yet", pool)
	}
	var errs []error
	for _, o := range r.owned(pool) {
		errs = append(errs, r.applyCount(ctx, o, count, reason))
	}
	return errors.Join(errs...)
}

// applyCount does nothing to a kind that has no count.
func (r *Reconciler) applyCount(ctx context.Context, o located, count int, reason string) error {
	if o.in.Kind != kindDeployment && o.in.Kind != kindBuffer {
		return nil
	}
	want := o.state.withReplicas(count)
	if _, differs := o.in.differences(o.object, want); !differs {
		return nil
	}
	stored, err := o.in.scale(ctx, o.object, want)
	r.recordCount(o.in, o.object, stored, reason)
	return err
}

func (t Target) validate() error {
	switch spec := t.Spec; {
	case spec.Name == "" || spec.Namespace == "":
		return errors.New("it needs a name and a namespace")
	case !poolName.MatchString(spec.Name):
		return errors.New("a name is at most 40 lower-case letters and digits")
	case t.Count < 0 || t.Count > math.MaxInt32:
		return fmt.Errorf("the count %d is out of range", t.Count)
	case spec.Backend != "" && spec.Backend != BackendDeployment && spec.Backend != BackendCapacityBuffer:
		return fmt.Errorf("the backend %q is neither %s nor %s", spec.Backend, BackendDeployment, BackendCapacityBuffer)
	case spec.Cache.IdleImage == "" && (spec.usesDaemonSet() || spec.cachesOnPlaceholders()):
		return errors.New("caching images needs an image that holds /forewarm-idle")
	}
	return nil
}

// converge makes at most one write, and returns what that stored, or nil.
func (c *collection) converge(ctx context.Context, live *object, want manifest) (*object, error) {
	if live == nil {
		return c.add(ctx, want)
	}
	if !live.writable() {
		return nil, nil
	}
	state := c.owner.stateOf(want)
	switch update, patch := c.differences(live, state); {
	case update:
		stored, err := c.replace(ctx, live, want)
		if err == nil || !patch {
			return stored, err
		}
		// A refused shape must not freeze the count.
		patched := live.state.withReplicas(state.replicas)
		patched.homeRecorded = state.homeRecorded
		stored, scaleErr := c.scale(ctx, live, patched)
		return stored, errors.Join(err, scaleErr)
	case patch:
		return c.scale(ctx, live, state)
	}
	return nil, nil
}

func (r *Reconciler) applyDeployment(ctx context.Context, v *view, want manifest, target Target) error {
	if v.deployment.writable() && target.Count < v.deployment.state.replicas {
		// No retry could help once the count is written, so this is an Event and no error.
		if err := v.steerShrinking(ctx, target.Count, r.patience, r.longPatience); err != nil {
			r.record(v.scope.deployments.reference(v.deployment), corev1.EventTypeWarning, "DeletionCostsNotSet",
				"The placeholders that stay may hold more nodes than they need: "+err.Error())
		}
	}
	stored, err := v.scope.deployments.converge(ctx, v.deployment, want)
	r.recordCount(v.scope.deployments, v.deployment, stored, target.Reason)
	return err
}

func (r *Reconciler) applyBuffer(ctx context.Context, v *view, want Objects, target Target) error {
	api := v.bufferAPI
	if api.absent != nil {
		return nil
	}
	want.CapacityBuffer.SetAPIVersion(api.buffers.APIVersion)
	if v.buffer == nil {
		// A new buffer may point neither at nothing nor at someone else's template.
		if template, err := api.templates.converge(ctx, v.template, want.PodTemplate); !cmp.Or(template, v.template).writable() {
			return err
		}
	}
	stored, err := api.buffers.converge(ctx, v.buffer, want.CapacityBuffer)
	r.recordCount(api.buffers, v.buffer, stored, target.Reason)
	return err
}

// leftovers are the pool's objects of other kinds and namespaces. One whose successor cannot be made is kept,
// and follows the count: a mistyped namespace then neither loses the capacity nor holds it for ever.
func (r *Reconciler) leftovers(spec Spec) (replaced, kept []located) {
	wanted := map[string]bool{
		kindDeployment: spec.usesDeployment(), kindDaemonSet: spec.usesDaemonSet(), kindBuffer: spec.usesBuffer(), kindPodTemplate: spec.usesBuffer(),
	}
	var leftovers []located
	placeholdersMissing, cacheMissing := !spec.DisablePlaceholders, spec.usesDaemonSet()
	for _, o := range r.owned(spec.Name) {
		switch {
		case o.Namespace != spec.Namespace || !wanted[o.in.Kind]:
			leftovers = append(leftovers, o)
		case o.in.Kind == kindDaemonSet:
			cacheMissing = false
		case o.in.Kind != kindPodTemplate:
			placeholdersMissing = false
		}
	}
	for _, o := range leftovers {
		if isCache := o.in.Kind == kindDaemonSet; isCache && !cacheMissing || !isCache && !placeholdersMissing {
			replaced = append(replaced, o)
		} else {
			kept = append(kept, o)
		}
	}
	return replaced, kept
}

func (r *Reconciler) recordCount(c *collection, before, after *object, reason string) {
	var from int
	if before != nil {
		from = max(before.state.replicas, 0)
	}
	if after == nil || after.state.replicas == from {
		return
	}
	message := fmt.Sprintf("Scaled from %d to %d", from, after.state.replicas)
	if reason != "" {
		message += ": " + reason
	}
	r.record(c.reference(after), corev1.EventTypeNormal, "Scaled", message)
}

func (r *Reconciler) record(about *corev1.ObjectReference, eventType, reason, message string) {
	if r.options.Recorder != nil {
		r.options.Recorder.Event(about, eventType, reason, message)
	}
}
