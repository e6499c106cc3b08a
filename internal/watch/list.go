package watch

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

const pageSize = 250

// listed carries a trimmed object through the informer's list.
type listed struct{ kept metav1.Object }

func (l listed) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (l listed) DeepCopyObject() runtime.Object   { return l }
func (l listed) GetObjectMeta() metav1.Object     { return l.kept }

// listTrimmed trims each page as it arrives. Where the API server cannot stream a list, the informer
// would hold every object whole before it trims any: some 200 MB for 10,000 pods.
func (o Options[Full, Kept]) listTrimmed(ctx context.Context, source cache.ListerWithContext) (runtime.Object, error) {
	all := &internalversion.List{}
	for options := (metav1.ListOptions{Limit: pageSize}); ; {
		page, err := source.ListWithContext(ctx, options)
		if err != nil {
			return nil, err
		}
		position, err := meta.ListAccessor(page)
		if err != nil {
			return nil, err
		}
		if err := meta.EachListItemWithAlloc(page, func(object runtime.Object) error {
			if full, ok := object.(Full); ok {
				all.Items = append(all.Items, listed{o.Trim(full)})
			}
			return nil
		}); err != nil {
			return nil, err
		}
		if all.ResourceVersion, options.Continue = position.GetResourceVersion(), position.GetContinue(); options.Continue == "" {
			return all, nil
		}
	}
}
