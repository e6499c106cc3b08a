package provisioner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

const groupIndex = "group"

var errLoading = errors.New("still loading")

// An item is the part of an API object that is kept in memory.
type item interface {
	metav1.Object
	// group is what items are looked up by, such as their pool. An item with none is never listed.
	group() string
}

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// watchOptions say what a watcher follows, and whom it tells.
type watchOptions[T item] struct {
	// what names the objects in errors.
	what           string
	labels, fields string
	example        runtime.Object
	// clientset tells the informer whether it may stream its first list.
	clientset any
	trim      func(runtime.Object) T
	indexers  cache.Indexers
	// changed gets a nil before for a new item, and a nil after for a deleted one.
	changed func(before, after T)
	// healthChanged is called when the watcher has loaded, fails or recovers.
	healthChanged func(error)
}

// A watcher is an informer that also shows this process's writes, before the watch has caught up with them.
type watcher[T item] struct {
	watchOptions[T]
	informer cache.SharedIndexInformer

	mu      sync.Mutex
	failure error
	loaded  bool
	newest  uint64 // the highest resource version delivered
	ahead   map[string]map[cache.ObjectName]*ownWrite[T]
}

func newWatcher[T item, List runtime.Object](client listWatcher[List], options watchOptions[T]) *watcher[T] {
	w := &watcher[T]{watchOptions: options, ahead: map[string]map[cache.ObjectName]*ownWrite[T]{}}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			return options.listTrimmed(ctx, func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
				// A list alone is no recovery: the watch after it may be forbidden.
				return reconnecting(ctx, w.report, func() (List, error) { return client.List(ctx, page) })
			})
		},
		WatchFuncWithContext: func(ctx context.Context, list metav1.ListOptions) (watch.Interface, error) {
			list.LabelSelector, list.FieldSelector = options.labels, options.fields
			result, err := reconnecting(ctx, w.report, func() (watch.Interface, error) { return client.Watch(ctx, list) })
			if err == nil {
				w.report(ctx, nil)
			}
			return result, err
		},
	}
	indexers := cache.Indexers{groupIndex: indexBy(T.group)}
	for name, index := range options.indexers {
		indexers[name] = index
	}
	w.informer = cache.NewSharedIndexInformer(cache.ToListWatcherWithWatchListSemantics(source, options.clientset), options.example, 0, indexers)
	// This and the calls in run fail only on an informer that has already run.
	_ = w.informer.SetTransform(func(object any) (any, error) {
		switch object := object.(type) {
		case T:
			return object, nil
		case listed:
			return object.item, nil
		default:
			return options.trim(object.(runtime.Object)), nil
		}
	})
	return w
}

func indexBy[T item](key func(T) string) cache.IndexFunc {
	return func(object any) ([]string, error) {
		if key := key(object.(T)); key != "" {
			return []string{key}, nil
		}
		return nil, nil
	}
}

// run watches until ctx ends.
func (w *watcher[T]) run(ctx context.Context) {
	var none T
	_ = w.informer.SetWatchErrorHandlerWithContext(func(context.Context, *cache.Reflector, error) {}) // health has the error
	handler, _ := w.informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(after any) { w.confirm(after.(T), false); w.changed(none, after.(T)) },
		UpdateFunc: func(before, after any) { w.confirm(after.(T), false); w.changed(before.(T), after.(T)) },
		DeleteFunc: func(before any) {
			if tombstone, ok := before.(cache.DeletedFinalStateUnknown); ok {
				before = tombstone.Obj
			}
			if before, ok := before.(T); ok {
				w.confirm(before, true)
				w.changed(before, none)
			}
		},
	})
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), handler.HasSynced) {
			w.mu.Lock()
			w.loaded = true
			w.mu.Unlock()
			w.healthChanged(w.health())
		}
	}()
	w.informer.RunWithContext(ctx)
}

func (w *watcher[T]) report(ctx context.Context, err error) {
	// The informer handles these at once, by listing afresh.
	if ctx.Err() != nil || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsResourceExpired(err) || apierrors.IsGone(err) {
		return
	}
	w.mu.Lock()
	same := (w.failure == nil) == (err == nil) && apierrors.ReasonForError(w.failure) == apierrors.ReasonForError(err)
	w.failure = err
	w.mu.Unlock()
	if !same {
		w.healthChanged(w.health())
	}
}

// health is nil while the items are current.
func (w *watcher[T]) health() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.failure != nil:
		return fmt.Errorf("watch %s: %w", w.what, w.failure)
	case !w.loaded:
		return errLoading
	}
	return nil
}

func (w *watcher[T]) hasLoaded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.loaded
}

// list gives a group's items, in no order.
func (w *watcher[T]) list(group string) []T {
	w.mu.Lock()
	defer w.mu.Unlock()
	items := w.indexed(groupIndex, group)
	for name, write := range w.ahead[group] {
		i := slices.IndexFunc(items, func(item T) bool { return cache.MetaObjectToName(item) == name })
		switch {
		case write.deleted:
			if i >= 0 && items[i].GetUID() == write.item.GetUID() {
				items = slices.Delete(items, i, i+1)
			}
		case i < 0:
			items = append(items, write.item)
		case version(items[i]) < version(write.item):
			items[i] = write.item
		}
	}
	return items
}

// groups may name a group twice, and name one that is empty.
func (w *watcher[T]) groups() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	groups := w.informer.GetIndexer().ListIndexFuncValues(groupIndex)
	for group := range w.ahead {
		groups = append(groups, group)
	}
	return groups
}

func (w *watcher[T]) indexed(index, key string) []T {
	objects, _ := w.informer.GetIndexer().ByIndex(index, key) // fails only for an unknown index
	items := make([]T, len(objects))
	for i, object := range objects {
		items[i] = object.(T)
	}
	return items
}

// identity is the metadata that every item keeps.
func identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: object.GetName(), Namespace: object.GetNamespace(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		CreationTimestamp: object.GetCreationTimestamp(), DeletionTimestamp: object.GetDeletionTimestamp(),
	}
}
