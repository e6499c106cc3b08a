package watch

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/pager"
)

const pageSize = 250

// Client is the reading half of one of client-go's typed or dynamic clients.
type Client[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (apiwatch.Interface, error)
}

// From makes Options.Source of a client. Its clientset says whether the first list may be streamed, which a fake one cannot do.
func From[List runtime.Object](client Client[List], clientset any) cache.ListerWatcher {
	list := func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return client.List(ctx, options)
	}
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{ListWithContextFunc: list, WatchFuncWithContext: client.Watch}, clientset)
}

// listed carries a trimmed object through the informer's list.
type listed struct{ kept metav1.Object }

func (l listed) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l listed) DeepCopyObject() runtime.Object   { return l }
func (l listed) GetObjectMeta() metav1.Object     { return l.kept }

func (c *Cache[Kept]) listerWatcher(from cache.ListerWatcher, labels, fields string) cache.ListerWatcher {
	source := cache.ToListerWatcherWithContext(from)
	return cache.ToListWatcherWithWatchListSemantics(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, _ metav1.ListOptions) (runtime.Object, error) {
			// A list alone is no recovery: the watch after it may be forbidden.
			all, err := c.listTrimmed(ctx, source, metav1.ListOptions{LabelSelector: labels, FieldSelector: fields})
			if err != nil && ctx.Err() == nil {
				c.report(err)
			}
			return all, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
			options.LabelSelector, options.FieldSelector = labels, fields
			stream, err := reconnecting(ctx, c.Watch, func() (apiwatch.Interface, error) { return source.WatchWithContext(ctx, options) })
			if err == nil {
				c.report(nil)
			}
			return stream, err // after an error the informer lists again, which settles whether anything is wrong
		},
	}, from)
}

// listTrimmed trims each page as it arrives. Where the API server cannot stream a list, the informer
// would hold every object whole before it trims any: some 200 MB for 10,000 pods.
// It names no resource version, since the API server may then answer from its cache in one piece.
func (c *Cache[Kept]) listTrimmed(ctx context.Context, source cache.ListerWithContext, wanted metav1.ListOptions) (runtime.Object, error) {
	all := &internalversion.List{}
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		page, err := reconnecting(ctx, c.Watch, func() (runtime.Object, error) { return source.ListWithContext(ctx, next) })
		if err == nil {
			all.ResourceVersion, err = meta.NewAccessor().ResourceVersion(page)
		}
		return page, err
	}}
	err := pages.EachListItemWithAlloc(ctx, wanted, func(object runtime.Object) error {
		all.Items = append(all.Items, listed{c.trim(object)})
		return nil
	})
	return all, err
}
