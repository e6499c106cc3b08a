package provisioner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

const fieldManager = "forewarm"

// resourceClient is what client-go's typed clients have in common.
type resourceClient[T manifest, List runtime.Object] interface {
	listWatcher[List]
	Create(context.Context, T, metav1.CreateOptions) (T, error)
	Update(context.Context, T, metav1.UpdateOptions) (T, error)
	Patch(context.Context, string, types.PatchType, []byte, metav1.PatchOptions, ...string) (T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

// A collection reads and writes one kind of a pool's objects.
// It watches strangers too, so that a name conflict is known without trying a write.
type collection struct {
	*watcher[*object]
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

func newCollection[T manifest, List runtime.Object](
	r *Reconciler, namespace string, example T, client func(namespace string) resourceClient[T, List], healthChanged func(error),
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
	c.watcher = newWatcher(client(namespace), watchOptions[*object]{
		what: kind + "s", example: example, clientset: r.options.Client, trim: c.owner.trimObject, healthChanged: healthChanged,
		changed: func(before, after *object) {
			if after == nil {
				c.rewrites.Delete(before.UID)
			}
			r.objectChanged(before, after)
		},
	})
	return c
}

// find gives the pool's object in a namespace, or the stranger in its place, or nil. The collection may be nil.
func (c *collection) find(pool, namespace string) *object {
	if c == nil {
		return nil
	}
	for _, live := range c.list(pool) {
		if live.Namespace == namespace {
			return live
		}
	}
	return nil
}

// differences says what it takes to bring live to want.
func (c *collection) differences(live *object, want state) (update, patch bool) {
	update, patch = live.state.shape() != want.shape(), !live.state.samePatch(want)
	if !update && !patch {
		return false, false
	}
	if value, ok := c.rewrites.Load(live.UID); ok {
		known := value.(rewrite)
		update = update && (known.asked.shape() != want.shape() || known.stored.shape() != live.state.shape())
		patch = patch && (!known.asked.samePatch(want) || !known.stored.samePatch(live.state))
	}
	return update, patch
}

// add creates an object, and never overwrites one.
func (c *collection) add(ctx context.Context, want manifest) (*object, error) {
	asked := c.owner.stateOf(want)
	answer, err := c.create(ctx, want)
	return c.record("create", want, asked, answer, err)
}

// replace overwrites live's whole spec, which also removes whatever was added to it.
func (c *collection) replace(ctx context.Context, live *object, want manifest) (*object, error) {
	asked := c.owner.stateOf(want)
	labels, annotations := maps.Clone(live.Labels), map[string]string{}
	maps.Copy(labels, want.GetLabels())
	maps.Copy(annotations, live.Annotations)
	maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, annotationPrefix) && key != AnnotationHome })
	maps.Copy(annotations, want.GetAnnotations())
	owners := slices.Clone(live.OwnerReferences)
	for _, ours := range want.GetOwnerReferences() {
		owners = slices.DeleteFunc(owners, func(other metav1.OwnerReference) bool { return other.Kind == ours.Kind && other.Name == ours.Name })
		owners = append(owners, ours)
	}
	want.SetLabels(labels)
	want.SetAnnotations(annotations)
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
	c.deleted(live)
	return nil
}

func (c *collection) record(verb string, target metav1.Object, asked state, answer runtime.Object, err error) (*object, error) {
	if err != nil {
		err = fmt.Errorf("%s %s %s/%s: %w", verb, c.Kind, target.GetNamespace(), target.GetName(), err)
		// To a create, "not found" speaks of the namespace.
		if apierrors.IsAlreadyExists(err) || target.GetUID() != "" && overtaken(err) {
			err = c.lostRace(err)
		}
		return nil, err
	}
	stored := c.wrote(answer)
	if stored.state == asked {
		c.rewrites.Delete(stored.UID)
	} else {
		c.rewrites.Store(stored.UID, rewrite{asked: asked, stored: stored.state})
	}
	return stored, nil
}

func (c *collection) reference(live *object) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: c.APIVersion, Kind: c.Kind, Namespace: live.Namespace, Name: live.Name, UID: live.UID}
}
