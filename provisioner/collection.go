package provisioner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

const fieldManager = "forewarm"

// resourceClient is what client-go's typed clients have in common.
type resourceClient[T manifest, List runtime.Object] interface {
	watch.Client[List]
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// A collection reads and writes one kind of a pool's objects.
// It watches foreign ones too, so that a name conflict is known without trying a write.
type collection struct {
	*watch.Cache[*object]
	metav1.TypeMeta
	owner Owner

	create, update func(context.Context, manifest) (runtime.Object, error)
	patch          func(context.Context, *object, []byte) (runtime.Object, error)
	delete         func(context.Context, *object, metav1.DeleteOptions) error

	// rewrites holds a rewrite by UID, for each object that the server did not store as it was sent.
	rewrites sync.Map
}

// A rewrite is the work of an admission webhook or an unknown default. Asking again would only get the same answer.
type rewrite struct{ asked, stored state }

func newCollection[T manifest, List runtime.Object, Client resourceClient[T, List]](
	r *Reconciler, namespace string, example T, client func(namespace string) Client, stateChanged func(),
) *collection {
	apiVersion, kind := example.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	c := &collection{
		TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: kind},
		owner:    r.options.Owner,
		create: func(ctx context.Context, want manifest) (runtime.Object, error) {
			return client(want.GetNamespace()).Create(ctx, want.(T), metav1.CreateOptions{FieldManager: fieldManager})
		},
		update: func(ctx context.Context, want manifest) (runtime.Object, error) {
			return client(want.GetNamespace()).Update(ctx, want.(T), metav1.UpdateOptions{FieldManager: fieldManager})
		},
		patch: func(ctx context.Context, live *object, patch []byte) (runtime.Object, error) {
			return client(live.Namespace).Patch(ctx, live.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
		},
		delete: func(ctx context.Context, live *object, options metav1.DeleteOptions) error {
			return client(live.Namespace).Delete(ctx, live.Name, options)
		},
	}
	c.Cache = watch.New(watch.Options[T, *object]{
		Resource: kind + "s", Source: watch.From(client(namespace), r.options.Client), Example: example, StateChanged: stateChanged,
		Trim: func(live T) *object { return c.trim(live) }, Group: func(o *object) string { return stem(o.Name) },
		Changed: func(before, after *object) {
			if after == nil {
				c.rewrites.Delete(before.UID)
			}
			r.objectChanged(before, after)
		},
	})
	return c
}

// converge makes at most one write, and returns what that stored, or nil.
func (c *collection) converge(ctx context.Context, live *object, want manifest) (*object, error) {
	if live != nil && live.deadlineRef() != nil {
		want.SetOwnerReferences([]metav1.OwnerReference{*live.deadlineRef()})
	}
	asked := c.owner.stateOf(want)
	if live == nil {
		answer, err := c.create(ctx, want)
		return c.record("create", want, asked, answer, err)
	}
	switch update, patch := c.differences(live, asked); {
	case !live.writable():
	case update:
		stored, err := c.replace(ctx, live, want, asked)
		if err == nil || !patch {
			return stored, err
		}
		// A refused shape must not freeze the count.
		stored, scaleErr := c.scale(ctx, live, state{live.state.shape, asked.patched})
		return stored, errors.Join(err, scaleErr)
	case patch:
		return c.scale(ctx, live, asked)
	}
	return nil, nil
}

// differences says what it takes to bring live to want.
func (c *collection) differences(live *object, want state) (update, patch bool) {
	update, patch = live.state.shape != want.shape, live.state.patched != want.patched
	if value, ok := c.rewrites.Load(live.UID); ok {
		known := value.(rewrite)
		update = update && (known.asked.shape != want.shape || known.stored.shape != live.state.shape)
		patch = patch && (known.asked.patched != want.patched || known.stored.patched != live.state.patched)
	}
	return update, patch
}

// replace overwrites live's whole spec, which also removes whatever was added to it.
func (c *collection) replace(ctx context.Context, live *object, want manifest, asked state) (*object, error) {
	annotations := maps.Clone(live.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, annotationPrefix) && key != AnnotationHome })
	owners := slices.Clone(live.OwnerReferences)
	for _, ours := range want.GetOwnerReferences() {
		owners = slices.DeleteFunc(owners, func(other metav1.OwnerReference) bool { return other.Kind == ours.Kind && other.Name == ours.Name })
		owners = append(owners, ours)
	}
	want.SetLabels(labels.Merge(live.Labels, want.GetLabels()))
	want.SetAnnotations(labels.Merge(annotations, want.GetAnnotations()))
	want.SetOwnerReferences(owners)
	want.SetFinalizers(live.Finalizers)
	want.SetUID(live.UID)
	want.SetResourceVersion(live.ResourceVersion)
	answer, err := c.update(ctx, want)
	return c.record("update", live, asked, answer, err)
}

// scale writes only asked's count, and the home of an object that is being adopted.
func (c *collection) scale(ctx context.Context, live *object, asked state) (*object, error) {
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q`, live.ResourceVersion)
	if asked.homeRecorded && !live.state.homeRecorded {
		patch = fmt.Appendf(patch, `,"annotations":{%q:%q}`, AnnotationHome, c.owner.Home)
	}
	patch = append(patch, '}')
	if asked.replicas != noReplicas {
		patch = fmt.Appendf(patch, `,"spec":{"replicas":%d}`, asked.replicas)
	}
	patch = append(patch, '}')
	answer, err := c.patch(ctx, live, patch)
	return c.record("scale", live, asked, answer, err)
}

// remove fails with a conflict if the object has changed, since it may no longer be ours.
func (c *collection) remove(ctx context.Context, live *object) error {
	err := c.delete(ctx, live, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete %s %s/%s: %w", c.Kind, live.Namespace, live.Name, err)
	}
	c.Deleted(live)
	return nil
}

func (c *collection) record(verb string, target metav1.Object, asked state, answer runtime.Object, err error) (*object, error) {
	if err != nil {
		err = fmt.Errorf("%s %s %s/%s: %w", verb, c.Kind, target.GetNamespace(), target.GetName(), err)
		// For a create, "not found" means that the namespace is missing.
		if apierrors.IsAlreadyExists(err) || target.GetUID() != "" && lostRace(err) {
			err = unlessWatched(c.Watch, err)
		}
		return nil, err
	}
	stored := c.Wrote(answer)
	if stored.state == asked {
		c.rewrites.Delete(stored.UID)
	} else {
		c.rewrites.Store(stored.UID, rewrite{asked: asked, stored: stored.state})
	}
	return stored, nil
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

// unlessWatched drops the error of a write that lost a race, as long as the watch will bring the winner, and with it another Apply.
// It leaves any other error as it is.
func unlessWatched(w *watch.Watch, err error) error {
	if !lostRace(err) && !apierrors.IsAlreadyExists(err) {
		return err
	}
	if problem := w.Problem(); problem != nil {
		return fmt.Errorf("%w (%w)", err, problem)
	}
	return nil
}

// A scope is the watchers of one namespace, or of all.
type scope struct {
	r           *Reconciler
	namespace   string
	deployments *collection
	daemonSets  *collection
	bufferAPI   atomic.Pointer[bufferAPI]
	quotas      *watch.Cache[*corev1.ResourceQuota]
}

func (r *Reconciler) newScope(namespace string) *scope {
	s, apps := &scope{r: r, namespace: namespace}, r.options.Client.AppsV1()
	s.deployments = newCollection(r, namespace, &appsv1.Deployment{TypeMeta: deploymentType}, apps.Deployments, r.wakeAll)
	s.daemonSets = newCollection(r, namespace, &appsv1.DaemonSet{TypeMeta: daemonSetType}, apps.DaemonSets, r.wakeAll)
	s.bufferAPI.Store(&bufferAPI{absent: watch.ErrLoading})
	s.quotas = r.newQuotaCache(s)
	return s
}

// collections is in the order in which to delete a pool's objects.
func (s *scope) collections() []*collection {
	if api := s.bufferAPI.Load(); api.absent == nil {
		return []*collection{s.deployments, s.daemonSets, api.buffers, api.templates}
	}
	return []*collection{s.deployments, s.daemonSets}
}

// writable gives the objects of all pools.
func (s *scope) writable() (found []*object) {
	for _, c := range s.collections() {
		for _, stem := range slices.Compact(slices.Sorted(slices.Values(c.Groups()))) {
			found = append(found, c.List(stem)...)
		}
	}
	return slices.DeleteFunc(found, func(o *object) bool { return !o.writable() })
}

// objects gives those with a stem, foreign ones included.
func (s *scope) objects(stem string) (found []*object) {
	for _, c := range s.collections() {
		found = append(found, c.List(stem)...)
	}
	return found
}

// find gives a pool's object, or the foreign one in its place, or nil.
func (s *scope) find(pool string, id objectID) *object {
	for _, o := range s.objects(stem(id.name)) {
		if o.id() == id && !o.isForeign() && o.pool != pool {
			return &object{ObjectMeta: o.ObjectMeta, foreign: ofOtherPool(o.pool, pool)}
		} else if o.id() == id {
			return o
		}
	}
	return nil
}

func (s *scope) loaded() bool {
	return s.deployments.Loaded() && s.daemonSets.Loaded() && s.r.cluster.Pods.In(s.namespace).Loaded() &&
		!errors.Is(s.bufferAPI.Load().absent, watch.ErrLoading) && s.r.nodePools.searched.Load()
}

func (s *scope) problem() error {
	return watch.FirstProblem(s.deployments.Problem(), s.daemonSets.Problem(), s.r.cluster.Pods.Problem(s.namespace))
}
