package provisioner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

const (
	bufferGroup     = "autoscaling.x-k8s.io"
	bufferResource  = "capacitybuffers"
	defaultStrategy = "buffer.x-k8s.io/active-capacity"
)

var (
	// bufferVersions are the versions of CapacityBuffer that can be written, best first.
	bufferVersions = []string{"v1beta1", "v1alpha1"}

	errNoCRD = errors.New("the CapacityBuffer CRD is not installed: it comes with Cluster Autoscaler 1.34 and Karpenter 1.14")
	// A cluster-scoped buffer has no namespace in which to find its template.
	errClusterScoped = errors.New("the CapacityBuffer CRD is cluster-scoped, as in Cluster Autoscaler 1.34.0: install that of 1.34.5 or later")
	errNoDynamic     = errors.New("the reconciler has no dynamic client")
)

// A bufferAPI is a scope's buffers and their templates, or why it has none.
type bufferAPI struct {
	absent             error
	buffers, templates *collection
}

// followBuffers keeps a scope's bufferAPI true to the cluster. It looks once even if no pool has a buffer, to find those left behind.
func (r *Reconciler) followBuffers(ctx context.Context, s *scope) {
	var asked time.Time
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		// A CRD that is missing or forbidden is looked for again only while a pool needs it.
		err := s.bufferAPI.Load().absent
		definite := errors.Is(err, errNoCRD) || errors.Is(err, errClusterScoped) || errors.Is(err, errNoDynamic) || apierrors.IsForbidden(err)
		if definite && (time.Since(asked) < r.rediscoverEvery || len(r.poolsWhere(func(h *history) bool { return h.backend == BackendCapacityBuffer })) == 0) {
			return
		}
		asked = time.Now()
		resource, err := discoverBuffers(r.options)
		if err == nil {
			err = r.watchBuffers(ctx, s, resource)
		}
		r.publishBuffers(s, &bufferAPI{absent: err})
	}, min(r.rediscoverEvery, watch.ReconnectEvery))
}

func (r *Reconciler) publishBuffers(s *scope, api *bufferAPI) {
	before := s.bufferAPI.Swap(api)
	if api.absent == nil {
		r.wake(r.Pools()...) // they may include one that nobody has asked about
	}
	if api.absent == nil || before.absent == nil || before.absent.Error() != api.absent.Error() {
		r.wakeAll()
	}
}

func discoverBuffers(options Options) (schema.GroupVersionResource, error) {
	var none schema.GroupVersionResource
	if options.Dynamic == nil {
		return none, errNoDynamic
	}
	for _, version := range bufferVersions {
		served := schema.GroupVersion{Group: bufferGroup, Version: version}
		list, err := options.Client.Discovery().ServerResourcesForGroupVersion(served.String())
		if apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return none, fmt.Errorf("look for the CapacityBuffer CRD: %w", err)
		}
		// The group has other resources, such as ProvisioningRequests.
		for _, resource := range list.APIResources {
			if resource.Name == bufferResource && !resource.Namespaced {
				return none, errClusterScoped
			} else if resource.Name == bufferResource {
				return served.WithResource(bufferResource), nil
			}
		}
	}
	return none, errNoCRD
}

// watchBuffers returns when the buffers can no longer be watched, and says why.
func (r *Reconciler) watchBuffers(ctx context.Context, s *scope, resource schema.GroupVersionResource) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	api := &bufferAPI{}
	var publishing sync.Mutex // so that no success is published after a failure
	stateChanged := func() {
		publishing.Lock()
		defer publishing.Unlock()
		if err := watch.FirstProblem(api.buffers.Problem(), api.templates.Problem(), ctx.Err()); err == nil {
			r.publishBuffers(s, api)
		} else if !errors.Is(err, watch.ErrLoading) {
			stop(err)
		}
	}
	example := &unstructured.Unstructured{}
	example.SetGroupVersionKind(resource.GroupVersion().WithKind(kindBuffer))
	client := func(namespace string) dynamicClient {
		return dynamicClient{r.options.Dynamic.Resource(resource).Namespace(namespace)}
	}
	api.buffers = newCollection(r, s.namespace, example, client, stateChanged)
	api.templates = newCollection(r, s.namespace, &corev1.PodTemplate{TypeMeta: podTemplateType}, r.options.Client.CoreV1().PodTemplates, stateChanged)
	go api.buffers.Run(ctx)
	api.templates.Run(ctx)
	return context.Cause(ctx)
}

// dynamicClient gives the dynamic client the methods of a typed one.
type dynamicClient struct{ dynamic.ResourceInterface }

func (c dynamicClient) Create(ctx context.Context, object *unstructured.Unstructured, options metav1.CreateOptions) (*unstructured.Unstructured, error) {
	return c.ResourceInterface.Create(ctx, object, options)
}

func (c dynamicClient) Update(ctx context.Context, object *unstructured.Unstructured, options metav1.UpdateOptions) (*unstructured.Unstructured, error) {
	return c.ResourceInterface.Update(ctx, object, options)
}

func (c dynamicClient) Delete(ctx context.Context, name string, options metav1.DeleteOptions) error {
	return c.ResourceInterface.Delete(ctx, name, options)
}
