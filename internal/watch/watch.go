// Package watch follows one kind of object in the cluster, and says when its view cannot be trusted.
package watch

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
)

// reconnectEvery replaces the informer's own back-off, which grows to a minute and would outlast a short outage.
const reconnectEvery = time.Second

// ErrLoading is a watch that has not read its first list yet.
var ErrLoading = errors.New("still loading")

// Options say what to follow. Objects arrive as Full and are kept as Kept.
type Options[Full runtime.Object, Kept metav1.Object] struct {
	Client    rest.Interface
	Resource  string
	Namespace string
	Labels    string
	Fields    string
	Example   Full
	Trim      func(Full) Kept

	// Put and Remove are called in order, from one goroutine.
	Put, Remove func(Kept)
	// StateChanged is called when the answer of Problem changes.
	StateChanged func()
}

// Watch is a running watch.
type Watch struct {
	// Stop ends it.
	Stop context.CancelFunc

	changed func()
	mu      sync.Mutex
	loaded  bool
	failure error
}

// Start follows the objects until ctx ends or the watch is stopped.
func Start[Full runtime.Object, Kept metav1.Object](ctx context.Context, options Options[Full, Kept]) *Watch {
	ctx, stop := context.WithCancel(ctx)
	w := &Watch{Stop: stop, changed: options.StateChanged}
	source := cache.NewFilteredListWatchFromClient(options.Client, options.Resource, options.Namespace, func(list *metav1.ListOptions) {
		list.LabelSelector, list.FieldSelector = options.Labels, options.Fields
	})
	list := func(ctx context.Context) (runtime.Object, error) { return options.listTrimmed(ctx, source) }
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: w.observed(list, source, options.Resource),
		ObjectType:    options.Example,
		Transform: func(object any) (any, error) {
			switch object := object.(type) {
			case listed:
				return object.kept, nil
			case Full:
				return options.Trim(object), nil
			default:
				return object, nil
			}
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { deliver(object, options.Put) },
			UpdateFunc: func(_, object any) { deliver(object, options.Put) },
			DeleteFunc: func(object any) { deliver(object, options.Remove) },
		},
	})
	go informer.RunWithContext(ctx)
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
			w.mu.Lock()
			w.loaded = true
			w.mu.Unlock()
			w.changed()
		}
	}()
	return w
}

func deliver[Kept metav1.Object](object any, to func(Kept)) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if kept, ok := object.(Kept); ok {
		to(kept)
	}
}

// Problem is nil while the view is complete and current. It is ErrLoading at first, unless the first list fails.
func (w *Watch) Problem() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure == nil && !w.loaded {
		return ErrLoading
	}
	return w.failure
}

func (w *Watch) observed(list func(context.Context) (runtime.Object, error), source cache.WatcherWithContext, resource string) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			all, err := list(ctx)
			if err != nil {
				w.report(fmt.Errorf("list %s: %w", resource, err))
			}
			return all, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			for {
				stream, err := source.WatchWithContext(ctx, options)
				if err == nil {
					w.report(nil)
					return stream, nil
				}
				if !worthRetrying(err) {
					return nil, err // the informer falls back to a list, which settles whether anything is wrong
				}
				w.report(fmt.Errorf("watch %s: %w", resource, err))
				select {
				case <-ctx.Done():
					return nil, err
				case <-time.After(reconnectEvery):
				}
			}
		},
	}
}

func worthRetrying(err error) bool {
	var status apierrors.APIStatus
	return !errors.As(err, &status) || apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) ||
		apierrors.IsServiceUnavailable(err) || apierrors.IsTooManyRequests(err)
}

func (w *Watch) report(failure error) {
	w.mu.Lock()
	changed := (failure == nil) != (w.failure == nil)
	w.failure = failure
	w.mu.Unlock()
	if changed {
		w.changed()
	}
}
