package provisioner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
)

// A pool's deadline is a Job that runs no pod, and owns the object that holds the placeholders. The leader keeps moving its
// activeDeadlineSeconds. Once that passes, Kubernetes deletes the Job, and with it the object.
// An object goes only when all of its owners have, so the Job takes over the object's own owner, as in a chain.
const (
	kindJob      = "Job"
	roleDeadline = "deadline"
	// deadlineTick is how often the deadlines are looked at, and deadlineRetry how long one that was refused is left alone.
	deadlineTick, deadlineRetry = time.Second, 15 * time.Second
	deadlineTimeout             = 10 * time.Second
)

// AbandonedAt is when placeholders go that were last looked after at an instant. It moves in steps, so that a pool at rest needs few writes.
func AbandonedAt(lookedAfter time.Time, after time.Duration) time.Time {
	step := min(after/6, time.Hour).Truncate(time.Second)
	return lookedAfter.Truncate(step).Add(step + after)
}

type deadline struct {
	metav1.ObjectMeta
	pool, home string
	// started is what seconds counts from, and written is the API server's time of the last change to them.
	started, written time.Time
	seconds          int64
	suspended, over  bool
}

func trimDeadline(job *batchv1.Job) *deadline {
	d := &deadline{
		ObjectMeta: cluster.Identity(job), pool: job.Labels[LabelPool], home: job.Annotations[AnnotationHome],
		started: cmp.Or(job.Status.StartTime, &job.CreationTimestamp).Time, seconds: ptr.Deref(job.Spec.ActiveDeadlineSeconds, 0),
		suspended: ptr.Deref(job.Spec.Suspend, false), over: job.DeletionTimestamp != nil,
	}
	d.OwnerReferences = job.OwnerReferences
	for _, c := range job.Status.Conditions {
		d.over = d.over || c.Status == corev1.ConditionTrue && c.Type != batchv1.JobSuspended
	}
	for _, entry := range job.ManagedFields {
		if entry.Manager == fieldManager && entry.Time != nil {
			d.written = entry.Time.Time
		}
	}
	return d
}

// deadlines is the Reconciler's state of them.
type deadlines struct {
	mu sync.Mutex
	// refusals are by pool.
	refusals map[string]refusal
	// server is the API server's clock at the last write, and wall and steady were this process's then.
	server, wall, steady time.Time
}

type refusal struct {
	message string
	at      time.Time
}

// serverTime goes by the API server's clock, as the deadlines do. It is false until a write has shown that clock.
func (d *deadlines) serverTime(now time.Time) (time.Time, bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.server.IsZero() {
		return now, false
	}
	// The steady clock stands still while a laptop sleeps.
	return d.server.Add(max(now.Round(0).Sub(d.wall), time.Since(d.steady))), true
}

func (d *deadlines) refusal(pool string) refusal {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.refusals[pool]
}

// note reports whether it changes what the pool's status says.
func (d *deadlines) note(pool string, err error) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	before := d.refusals[pool]
	if d.refusals == nil {
		d.refusals = map[string]refusal{}
	}
	if delete(d.refusals, pool); err != nil {
		d.refusals[pool] = refusal{err.Error(), time.Now()}
	}
	return d.refusals[pool].message != before.message
}

func (v *view) reportDeadline(status *Status) {
	if message := v.r.deadlines.refusal(v.spec.Name).message; message != "" {
		status.raise(condition.NoDeadline, message)
	}
}

func isJob(owner metav1.OwnerReference) bool { return owner.Kind == kindJob }

// deadlineRef is nil unless a deadline owns the object.
func (o *object) deadlineRef() *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(o); owner != nil && isJob(*owner) {
		return owner
	}
	return nil
}

func (o *object) holdsCount() bool {
	return o.in.Kind == kindDeployment || o.in.Kind == kindBuffer || o.isPerNode()
}

// DeadlineOptions are asked anew each time, so that they follow the file.
type DeadlineOptions struct {
	// After is how long placeholders outlive the last call; zero is for ever.
	After func() time.Duration
	// Spec gives what is known of a pool, which may be nothing.
	Spec    func(pool string) Spec
	Now     func() time.Time
	Leading func() bool
	// Quiet, if set, is false while more urgent writes wait. A new deadline lets them go first for a moment.
	Quiet func() bool
}

// KeepDeadlines has Kubernetes remove the placeholders some time after ctx ends. It goes by the objects that exist,
// so it covers frozen pools, and no slow pass can hold it up.
func (r *Reconciler) KeepDeadlines(ctx context.Context, options DeadlineOptions) {
	var scopes sync.WaitGroup
	defer scopes.Wait()
	for _, s := range r.scopes {
		scopes.Go(func() {
			k := &deadlineKeeper{Reconciler: r, DeadlineOptions: options, scope: s, busy: map[string]bool{}, turns: make(chan struct{}, parallelRequests)}
			defer k.writers.Wait()
			for tick := time.Tick(deadlineTick); ; {
				if s.loaded() && options.Leading() {
					k.keepAll(ctx)
				}
				select {
				case <-tick:
				case <-ctx.Done():
					return
				}
			}
		})
	}
}

// deadlineOf gives the Job that owns an object, or nil.
func (k *deadlineKeeper) deadlineOf(o *object) *deadline {
	for _, job := range k.jobs.List(o.pool) {
		if metav1.IsControlledBy(o, job) {
			return job
		}
	}
	return nil
}

// A deadlineKeeper works on one scope.
type deadlineKeeper struct {
	*Reconciler
	DeadlineOptions
	scope *scope
	jobs  *watch.Cache[*deadline]
	// due is the deadline as of lookedAt, when every pool was last looked at.
	due, lookedAt time.Time
	// turns limits the pools that are given a deadline at once. Renewals never wait for those, which a webhook may hold up.
	turns   chan struct{}
	writers sync.WaitGroup
	busyMu  sync.Mutex
	busy    map[string]bool
}

func (k *deadlineKeeper) keepAll(ctx context.Context) {
	after, objects := k.After(), map[string][]*object{}
	// Between the steps of the deadlines, it is mostly enough to look for objects that have none.
	now, _ := k.deadlines.serverTime(k.Now())
	due := AbandonedAt(now, after)
	all := k.jobs == nil || !k.jobs.Loaded() || after == 0 || !due.Equal(k.due) || time.Since(k.lookedAt) >= deadlineRetry
	if all {
		k.due, k.lookedAt = due, time.Now()
	}
	for _, o := range k.scope.writable() {
		if has := o.deadlineRef() != nil; o.holdsCount() && (has && all || !has && after > 0 && o.state.replicas != 0) {
			objects[o.pool] = append(objects[o.pool], o)
		}
	}
	if k.jobs == nil && len(objects) == 0 {
		return
	} else if k.jobs == nil {
		client := k.options.Client
		k.jobs = watch.Start(ctx, watch.Options[*batchv1.Job, *deadline]{
			Resource: "jobs", Source: watch.From(client.BatchV1().Jobs(k.scope.namespace), client), Example: &batchv1.Job{}, Trim: trimDeadline,
			Labels: LabelInstance + "=" + k.options.Owner.instance() + "," + LabelRole + "=" + roleDeadline, Group: func(d *deadline) string { return d.pool },
		})
		await(ctx, deadlineTick, k.jobs.Loaded)
	}
	if errors.Is(k.jobs.Problem(), watch.ErrLoading) {
		return
	}
	for _, pool := range k.jobs.Groups() {
		if all && objects[pool] == nil && len(k.unused(pool)) > 0 {
			objects[pool] = nil
		}
	}
	k.deadlines.mu.Lock()
	for pool := range k.deadlines.refusals {
		if _, listed := objects[pool]; !listed && (after == 0 || len(k.owned(pool)) == 0) {
			delete(k.deadlines.refusals, pool)
			k.wake(pool)
		}
	}
	k.deadlines.mu.Unlock()
	for pool, own := range objects {
		renews := slices.ContainsFunc(own, func(o *object) bool { return o.deadlineRef() != nil })
		if (renews || time.Since(k.deadlines.refusal(pool).at) >= deadlineRetry) && !k.isSettled(pool, own, after) {
			k.start(ctx, pool, renews, func(ctx context.Context) error { return k.keep(ctx, pool, own, after) })
		}
	}
}

// start runs a pool's writes, unless its last ones are still under way.
func (k *deadlineKeeper) start(ctx context.Context, pool string, renews bool, write func(context.Context) error) {
	k.busyMu.Lock()
	defer k.busyMu.Unlock()
	if k.busy[pool] {
		return
	}
	k.busy[pool] = true
	k.writers.Go(func() {
		if !renews {
			k.turns <- struct{}{}
			defer func() { <-k.turns }()
			await(ctx, deadlineTimeout, func() bool { return k.Quiet == nil || k.Quiet() })
		}
		brief, cancel := context.WithTimeout(ctx, deadlineTimeout)
		defer cancel()
		if ctx.Err() == nil && k.Leading() {
			if err := write(brief); (err == nil || isRefusal(err)) && ctx.Err() == nil && k.deadlines.note(pool, err) {
				k.wake(pool)
			}
		}
		k.busyMu.Lock()
		defer k.busyMu.Unlock()
		delete(k.busy, pool)
	})
}

var errSuspended = errors.New("is suspended, as by a queue, so its deadline never passes")

// isRefusal is false for a lost race and for an API server that is away, which the next look mends.
func isRefusal(err error) bool {
	return errors.Is(err, errSuspended) || errors.Is(err, context.DeadlineExceeded) || apierrors.ReasonForError(err) != "" && !lostRace(err) && !apierrors.IsServiceUnavailable(err)
}

// seconds is what a Job's activeDeadlineSeconds should be. A clock that has not been checked against the API server's never lowers them.
func (k *deadlineKeeper) seconds(job *deadline, after time.Duration) int64 {
	now, checked := k.deadlines.serverTime(k.Now())
	seconds := int64(AbandonedAt(now, after).Sub(job.started) / time.Second)
	if !checked && seconds < job.seconds {
		return job.seconds + 1
	}
	return seconds
}

func (k *deadlineKeeper) isSettled(pool string, objects []*object, after time.Duration) bool {
	return after > 0 && !apierrors.IsForbidden(k.jobs.Problem()) && k.deadlines.refusal(pool).message == "" && len(k.unused(pool)) == 0 && !slices.ContainsFunc(objects, func(o *object) bool {
		job := k.deadlineOf(o)
		return job == nil || job.over || job.suspended || job.seconds != k.seconds(job, after) || !sameOwners(job.OwnerReferences, k.ownersOf(o, job))
	})
}

func sameOwners(a, b []metav1.OwnerReference) bool {
	return slices.EqualFunc(a, b, func(a, b metav1.OwnerReference) bool { return a.UID == b.UID })
}

// unused gives this home's Jobs for a pool that own none of its objects.
func (k *deadlineKeeper) unused(pool string) []*deadline {
	owned := k.owned(pool)
	return slices.DeleteFunc(k.jobs.List(pool), func(job *deadline) bool {
		return job.over || job.home != k.options.Owner.Home || slices.ContainsFunc(owned, func(o *object) bool {
			return metav1.IsControlledBy(o, job)
		})
	})
}

// ownersOf gives the owner that an object would have with no deadline. Job may be nil.
func (k *deadlineKeeper) ownersOf(o *object, job *deadline) []metav1.OwnerReference {
	spec := k.Spec(o.pool)
	// A WarmPool whose spec is lost still owns what it owned.
	for _, holder := range []metav1.Object{o, cmp.Or(job, &deadline{})} {
		if owner := metav1.GetControllerOfNoCopy(holder); owner != nil && !isJob(*owner) {
			spec.OwnedBy = cmp.Or(spec.OwnedBy, owner)
		}
	}
	return k.options.Owner.poolMeta(spec, "").OwnerReferences
}

// keep frees an object from a Job that cannot be kept, so that a running daemon loses no placeholder to it.
func (k *deadlineKeeper) keep(ctx context.Context, pool string, objects []*object, after time.Duration) error {
	unused := k.unused(pool)
	var errs []error
	for _, o := range objects {
		job := k.deadlineOf(o)
		owners := k.ownersOf(o, job)
		err := k.jobs.Problem()
		if after == 0 {
			errs = append(errs, k.setOwner(ctx, o, owners, owners))
			continue
		}
		if job == nil || job.over {
			job = nil
			if i := slices.IndexFunc(unused, func(job *deadline) bool { return job.Namespace == o.Namespace }); i >= 0 {
				job, unused = unused[i], slices.Delete(unused, i, i+1)
			}
		}
		if !apierrors.IsForbidden(err) && k.jobs.Loaded() {
			job, err = k.writeJob(ctx, o, job, owners, after)
		}
		if errs = append(errs, err); err == nil && job != nil {
			ref := metav1.OwnerReference{APIVersion: "batch/v1", Kind: kindJob, Name: job.Name, UID: job.UID, Controller: new(true)}
			errs = append(errs, k.setOwner(ctx, o, owners, []metav1.OwnerReference{ref}))
		} else if isRefusal(err) {
			// A write that hung has used up the time.
			brief, cancel := context.WithTimeout(context.WithoutCancel(ctx), deadlineTimeout)
			errs = append(errs, k.setOwner(brief, o, owners, owners))
			cancel()
		}
	}
	for _, job := range unused {
		// An object that the cache does not show yet must not go with it.
		err := k.options.Client.BatchV1().Jobs(job.Namespace).Delete(ctx, job.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationOrphan)})
		if err == nil {
			k.jobs.Deleted(job)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// writeJob creates the Job if it is nil.
func (k *deadlineKeeper) writeJob(ctx context.Context, o *object, job *deadline, owners []metav1.OwnerReference, after time.Duration) (*deadline, error) {
	jobs := k.options.Client.BatchV1().Jobs(o.Namespace)
	var answer *batchv1.Job
	var err error
	switch {
	case job == nil:
		spec, now := k.Spec(o.pool), k.Now().Truncate(time.Second)
		spec.Name, spec.Namespace = o.pool, o.Namespace
		want := renderDeadline(k.options.Owner, spec, AbandonedAt(now, after).Sub(now))
		want.OwnerReferences = owners
		answer, err = jobs.Create(ctx, want, metav1.CreateOptions{FieldManager: fieldManager})
	case job.seconds != k.seconds(job, after) || !sameOwners(job.OwnerReferences, owners):
		encoded, _ := json.Marshal(owners) // references always encode
		patch := fmt.Appendf(nil, `{"metadata":{"ownerReferences":%s},"spec":{"activeDeadlineSeconds":%d}}`, encoded, k.seconds(job, after))
		answer, err = jobs.Patch(ctx, job.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	}
	if err != nil {
		return nil, fmt.Errorf("write the Job for abandonAfter in namespace %s: %w", o.Namespace, err)
	}
	if answer != nil {
		job = k.jobs.Wrote(answer)
		d := &k.deadlines
		d.mu.Lock()
		d.server, d.wall, d.steady = job.written, k.Now().Round(0), time.Now()
		// The API server's time has whole seconds. A clock that agrees with it is more exact.
		if !d.server.IsZero() && d.wall.Sub(d.server).Abs() < 2*time.Second {
			d.server = d.wall
		}
		d.mu.Unlock()
	}
	if job.suspended {
		return nil, fmt.Errorf("the Job %s/%s %w", job.Namespace, job.Name, errSuspended)
	}
	return job, nil
}

// setOwner replaces an object's deadline and its own owners, and leaves any others. It restarts no pod.
func (k *deadlineKeeper) setOwner(ctx context.Context, o *object, own, next []metav1.OwnerReference) error {
	if len(next) > 0 && isJob(next[0]) && ptr.Deref(o.deadlineRef(), metav1.OwnerReference{}).UID == next[0].UID || sameOwners(own, next) && o.deadlineRef() == nil {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(o.OwnerReferences), func(ref metav1.OwnerReference) bool {
		return ptr.Deref(ref.Controller, false) || len(own) > 0 && ref.Kind == own[0].Kind && ref.Name == own[0].Name
	})
	encoded, _ := json.Marshal(append(others, next...)) // references always encode
	answer, err := o.in.patch(ctx, o, fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q,"ownerReferences":%s}}`, o.ResourceVersion, encoded))
	if err != nil {
		return fmt.Errorf("set the owner of %s %s/%s: %w", o.in.Kind, o.Namespace, o.Name, err)
	}
	o.in.Wrote(answer)
	return nil
}

// renderDeadline gives the Job a template like the placeholders', which passes the same policies. No pod is ever made from it.
func renderDeadline(owner Owner, spec Spec, left time.Duration) *batchv1.Job {
	if len(spec.Requests) == 0 {
		spec.Requests = corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("10m"), corev1.ResourceMemory: resource.MustParse("16Mi")}
	}
	spec.Cache = ImageCache{}
	job := &batchv1.Job{ObjectMeta: owner.poolMeta(spec, ""), Spec: batchv1.JobSpec{
		Parallelism: new(int32(0)), ActiveDeadlineSeconds: new(int64(left / time.Second)), TTLSecondsAfterFinished: new(int32(0)),
		Template: placeholderTemplate(owner, spec),
	}}
	job.GenerateName, job.Labels[LabelRole] = spec.placeholderName()+"-deadline-", roleDeadline
	job.Spec.Template.Labels[LabelRole], job.Spec.Template.Spec.RestartPolicy = roleDeadline, corev1.RestartPolicyNever
	return job
}
