package provisioner

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

const (
	nodeIndex = "node"
	// parallelRequests is how many of one pool's pods or nodes are asked about, or written, at once.
	parallelRequests = 8
)

// podSet reads and writes the pools' pods.
type podSet struct {
	*watch.Cache[*pod]
	client kubernetes.Interface
}

// setMetadata sets one of the "labels" or "annotations" of a pod.
func (s podSet) setMetadata(ctx context.Context, p *pod, field, key, value string) error {
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,%q:{%q:%q}}}`, p.UID, field, key, value)
	answer, err := s.client.CoreV1().Pods(p.Namespace).Patch(ctx, p.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
	switch {
	case err == nil:
		s.Wrote(answer)
	case !lostRace(err):
		return fmt.Errorf("set %s on pod %s/%s: %w", key, p.Namespace, p.Name, err)
	}
	return nil
}

func (s podSet) remove(ctx context.Context, p *pod) error {
	err := s.client.CoreV1().Pods(p.Namespace).Delete(ctx, p.Name, metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &p.UID}})
	if err != nil && !lostRace(err) {
		return fmt.Errorf("delete pod %s/%s: %w", p.Namespace, p.Name, err)
	}
	s.Deleted(p)
	return nil
}

// inParallel tries every item, a few at a time, and returns the first error.
func inParallel[T any](items []T, request func(T) error) error {
	var requests errgroup.Group
	requests.SetLimit(parallelRequests)
	for _, item := range items {
		requests.Go(func() error { return request(item) })
	}
	return requests.Wait()
}
