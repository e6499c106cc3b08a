package provisioner

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
)

const pageSize = 250

// listed lets an item pass for an API object, until the informer has taken its list.
type listed struct{ item item }

func (l listed) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l listed) DeepCopyObject() runtime.Object   { return l }
func (l listed) GetObjectMeta() metav1.Object     { return l.item }

// listTrimmed holds a page or two whole at a time. Left to itself, an informer trims nothing until it has a cluster's every pod.
// It names no resource version, since the API server may then answer from its cache in one piece.
func (o watchOptions[T]) listTrimmed(ctx context.Context, fetch pager.ListPageFunc) (runtime.Object, error) {
	all := &internalversion.List{}
	pages := pager.ListPager{PageSize: pageSize, PageFn: func(ctx context.Context, next metav1.ListOptions) (runtime.Object, error) {
		page, err := fetch(ctx, next)
		if err == nil {
			all.ResourceVersion, err = meta.NewAccessor().ResourceVersion(page)
		}
		return page, err
	}}
	wanted := metav1.ListOptions{LabelSelector: o.labels, FieldSelector: o.fields}
	err := pages.EachListItemWithAlloc(ctx, wanted, func(object runtime.Object) error {
		all.Items = append(all.Items, listed{o.trim(object)})
		return nil
	})
	return all, err
}
