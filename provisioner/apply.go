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

// Apply brings a pool's objects to the target, and writes nothing if they are there. Calls for one pool must not overlap.
//
// An error means: try again, with back-off. What no retry can cure is a condition in Status instead: a name conflict,
// a namespace that is not watched, a missing CRD. A write that loses a race is no error either while the watch works,
// since Changed follows it.
//
// Slow writes to pods and priority classes go on after Apply has returned, until Start's context ends. Changed follows them,
// and a later Apply returns their error.
func (r *Reconciler) Apply(ctx context.Context, target Target, now time.Time) error {
	spec := target.Spec
	if err := target.validate(); err != nil {
		return fmt.Errorf("apply pool %q: %w", spec.Name, err)
	}
	h := r.note(spec)
	s := r.scopeOf(spec.Namespace)
	if s == nil {
		return r.retireLeftovers(ctx, target)
	}
	if !s.hasLoaded() || !r.nodes.hasLoaded() || !r.classes.hasLoaded() {
		return fmt.Errorf("apply pool %s: %w", spec.Name, cmp.Or(firstFailure(s.health(), r.nodes.health(), r.classes.health()), errLoading))
	}

	v := r.view(s, spec, now, h)
	breaker, trippedAt := v.breaker()
	spec.Cache.BreakerOpen = breaker.Open
	want := Render(r.options.Owner, spec, target.Count)

	// A failure of one part does not keep the others from being written.
	var errs []error
	patience := r.patience
	if _, exists := r.Count(spec.Name); !exists {
		patience = r.longPatience
	}
	for _, class := range want.PriorityClasses {
		errs = append(errs, r.ensureClass(ctx, class, patience))
	}
	if want.Deployment != nil {
		errs = append(errs, r.applyDeployment(ctx, v, want.Deployment, target))
	}
	if want.CapacityBuffer != nil {
		errs = append(errs, r.applyBuffer(ctx, v, want, target))
	}
	var daemonSet *object
	if want.DaemonSet != nil {
		stored, err := r.applyCache(ctx, v, want.DaemonSet, breaker, trippedAt)
		daemonSet, errs = cmp.Or(stored, v.daemonSet), append(errs, err)
	}
	errs = append(errs, r.retireLeftovers(ctx, target), h.podWrites.run(ctx, r.stopped, r.patience, func(ctx context.Context) error {
		var err error
		if daemonSet.writable() {
			err = r.applyCachePods(ctx, v, daemonSet, want.DaemonSet, breaker)
		}
		return errors.Join(err, eachPod(v.dueForRefresh(), func(p *pod) error { return s.pods.remove(ctx, p) }))
	}))
	return errors.Join(errs...)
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
	writeBuffer := func() error {
		stored, err := api.buffers.converge(ctx, v.buffer, want.CapacityBuffer)
		r.recordCount(api.buffers, v.buffer, stored, target.Reason)
		return err
	}
	var err error
	if v.buffer != nil {
		err = writeBuffer() // the count does not wait for the template
	}
	template, templateErr := api.templates.converge(ctx, v.template, want.PodTemplate)
	// A new buffer may point neither at nothing nor at a stranger's template.
	if v.buffer == nil && cmp.Or(template, v.template).writable() {
		err = writeBuffer()
	}
	return errors.Join(templateErr, err)
}

// retireLeftovers deletes the pool's objects of other kinds and namespaces. One whose successor cannot be made stays,
// and follows the count: a mistyped namespace then neither loses the capacity nor holds it for ever.
func (r *Reconciler) retireLeftovers(ctx context.Context, target Target) error {
	spec := target.Spec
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
	var errs []error
	for _, o := range leftovers {
		isCache := o.in.Kind == kindDaemonSet
		if isCache && !cacheMissing || !isCache && !placeholdersMissing {
			err := o.in.remove(ctx, o.object)
			if overtaken(err) {
				err = o.in.lostRace(err)
			}
			errs = append(errs, err)
		} else {
			errs = append(errs, r.applyCount(ctx, o, target.Count, target.Reason))
		}
	}
	return errors.Join(errs...)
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
