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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
)

const (
	bufferResource  = "capacitybuffers"
	defaultStrategy = "buffer.x-k8s.io/active-capacity"
)

var (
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

// followBufferAPI keeps s.buffers true to the cluster. It looks once even if no pool has a buffer, to find those left behind.
func (r *Reconciler) followBufferAPI(ctx context.Context, s *scope) {
	for {
		resource, err := r.discoverBuffers()
		if err == nil {
			err = r.watchBuffers(ctx, s, resource)
		}
		if ctx.Err() != nil {
			return
		}
		r.publishBuffers(s, &bufferAPI{absent: err})
		// A plain no is asked about again only for a pool that needs a yes.
		definite := errors.Is(err, errNoCRD) || errors.Is(err, errClusterScoped) || errors.Is(err, errNoDynamic) || apierrors.IsForbidden(err)
		pause := r.rediscoverEvery
		if !definite {
			pause = min(pause, reconnectEvery)
		}
		for waiting := true; waiting; waiting = definite && len(r.poolsWithBuffers()) == 0 {
			select {
			case <-ctx.Done():
				return
			case <-time.After(pause):
			}
		}
	}
}

func (r *Reconciler) publishBuffers(s *scope, api *bufferAPI) {
	before := s.buffers.Swap(api)
	if api.absent == nil || errors.Is(before.absent, errLoading) {
		r.wakeAll()
	} else if before.absent == nil || before.absent.Error() != api.absent.Error() {
		r.wake(r.poolsWithBuffers()...)
	}
	if api.absent == nil {
		for _, pool := range append(api.buffers.groups(), api.templates.groups()...) {
			if _, exists := r.Count(pool); exists {
				r.wake(pool)
			}
		}
	}
}

func (r *Reconciler) discoverBuffers() (schema.GroupVersionResource, error) {
	var none schema.GroupVersionResource
	if r.options.Dynamic == nil {
		return none, errNoDynamic
	}
	for _, version := range bufferVersions {
		served := schema.GroupVersion{Group: bufferGroup, Version: version}
		list, err := r.options.Client.Discovery().ServerResourcesForGroupVersion(served.String())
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
	health := make(chan struct{}, 1)
	healthChanged := func(err error) {
		if err != nil && !errors.Is(err, errLoading) {
			stop(err)
		}
		select {
		case health <- struct{}{}:
		default:
		}
	}
	example := &unstructured.Unstructured{}
	example.SetGroupVersionKind(resource.GroupVersion().WithKind(kindBuffer))
	api := &bufferAPI{
		buffers: newCollection(r, s.namespace, example,
			func(namespace string) resourceClient[*unstructured.Unstructured, *unstructured.UnstructuredList] {
				return dynamicClient{r.options.Dynamic.Resource(resource).Namespace(namespace)}
			}, healthChanged),
		templates: newCollection(r, s.namespace, &corev1.PodTemplate{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: kindPodTemplate}},
			func(namespace string) resourceClient[*corev1.PodTemplate, *corev1.PodTemplateList] {
				return r.options.Client.CoreV1().PodTemplates(namespace)
			}, healthChanged),
	}
	var watchers sync.WaitGroup
	defer watchers.Wait()
	watchers.Go(func() { api.buffers.run(ctx) })
	watchers.Go(func() { api.templates.run(ctx) })
	for {
		select {
		case <-health:
			if api.buffers.health() == nil && api.templates.health() == nil {
				r.publishBuffers(s, api)
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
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

func bufferStatusOf(live *unstructured.Unstructured) *BufferStatus {
	status := &BufferStatus{}
	if fields, ok := live.Object["status"].(map[string]any); ok {
		// A status in some other form is as good as none.
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, status); err != nil {
			status = &BufferStatus{}
		}
	}
	status.APIVersion = live.GetAPIVersion()
	if status.Conditions == nil {
		status.Conditions = []metav1.Condition{}
	}
	return status
}
