// Package warmpool follows the cluster's WarmPools, and writes their status.
package warmpool

import (
	"context"
	"encoding/json"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pool/boundary"
)

// Resource is the CRD's.
var Resource = schema.GroupVersionResource{Group: "forewarm.io", Version: "v1alpha1", Resource: "warmpools"}

// ErrNoCRD is why WarmPools cannot be listed in a cluster that lacks their CRD.
var ErrNoCRD = errors.New("the WarmPool CRD is not installed")

// An object is what is kept of a WarmPool.
type object struct {
	metav1.ObjectMeta
	spec   json.RawMessage
	status Status
}

func (o *object) poolName() string {
	return config.WarmPool{Namespace: o.Namespace, Name: o.Name}.PoolName()
}

func trim(live *unstructured.Unstructured) *object {
	o := &object{ObjectMeta: metav1.ObjectMeta{
		Namespace: live.GetNamespace(), Name: live.GetName(), UID: live.GetUID(), ResourceVersion: live.GetResourceVersion(),
		Generation: live.GetGeneration(), CreationTimestamp: live.GetCreationTimestamp(), DeletionTimestamp: live.GetDeletionTimestamp(),
	}}
	// Both came from JSON, so they encode.
	if o.spec, _ = json.Marshal(live.Object["spec"]); len(o.spec) > boundary.MaxSpecBytes {
		o.spec = oversized
	}
	status, _ := json.Marshal(live.Object["status"])
	if len(status) > 4*boundary.MaxSpecBytes || json.Unmarshal(status, &o.status) != nil {
		o.status = Status{} // Forewarm did not write that
	}
	return o
}

// oversized stands for any spec that is too large, which the parser refuses unread.
var oversized = make(json.RawMessage, boundary.MaxSpecBytes+1)

// client turns a missing CRD into an error that the watch retries at its usual pace.
type client struct{ dynamic.ResourceInterface }

func (c client) List(ctx context.Context, options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	list, err := c.ResourceInterface.List(ctx, options)
	return list, explained(err)
}

func (c client) Watch(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	stream, err := c.ResourceInterface.Watch(ctx, options)
	return stream, explained(err)
}

func explained(err error) error {
	if apierrors.IsNotFound(err) {
		return ErrNoCRD
	}
	return err
}
