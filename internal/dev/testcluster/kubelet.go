package testcluster

import (
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

// kubelet stands in for the kubelets of all simulated nodes: it writes what a real one would, and runs nothing.
type kubelet struct {
	client kubernetes.Interface
	pods   coreinformers.PodInformer
	queue  workqueue.TypedRateLimitingInterface[cache.ObjectName]

	mu     sync.Mutex
	images map[string]Image
	disks  map[string]disk // by node
}

func newKubelet(client kubernetes.Interface, pods coreinformers.PodInformer) (*kubelet, error) {
	k := &kubelet{
		client: client, pods: pods, images: map[string]Image{}, disks: map[string]disk{},
		queue: workqueue.NewTypedRateLimitingQueue(
			workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](10*time.Millisecond, time.Second)),
	}
	enqueue := func(object any) {
		if pod, ok := object.(*corev1.Pod); ok && pod.Spec.NodeName != "" {
			k.queue.Add(cache.MetaObjectToName(pod))
		}
	}
	_, err := pods.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: enqueue, UpdateFunc: func(_, object any) { enqueue(object) },
	})
	return k, err
}

func (k *kubelet) adopt(node string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.disks[node] == nil {
		k.disks[node] = disk{}
	}
	k.revisitAll()
}

func (k *kubelet) forget(node string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	delete(k.disks, node)
}

func (k *kubelet) revisitAll() {
	for _, object := range k.pods.Informer().GetStore().List() {
		if pod, ok := object.(*corev1.Pod); ok && pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending {
			k.queue.Add(cache.MetaObjectToName(pod))
		}
	}
}

func (k *kubelet) run(ctx context.Context) {
	context.AfterFunc(ctx, k.queue.ShutDown)
	var workers sync.WaitGroup
	for range 4 {
		workers.Go(func() {
			for k.next(ctx) {
			}
		})
	}
	workers.Wait()
}

func (k *kubelet) next(ctx context.Context) bool {
	name, closed := k.queue.Get()
	if closed {
		return false
	}
	defer k.queue.Done(name)
	if err := k.sync(ctx, name); err != nil && !apierrors.IsNotFound(err) {
		k.queue.AddRateLimited(name)
	} else {
		k.queue.Forget(name)
	}
	return true
}

func (k *kubelet) sync(ctx context.Context, name cache.ObjectName) error {
	pod, err := k.pods.Lister().Pods(name.Namespace).Get(name.Name)
	if err != nil {
		return err
	}
	start, simulated := k.start(pod)
	switch {
	case !simulated:
		return nil
	case pod.DeletionTimestamp != nil:
		return k.remove(ctx, pod)
	case finished(pod):
		return nil
	}
	if start.retryAfter > 0 {
		k.queue.AddAfter(name, start.retryAfter)
	}
	for _, event := range start.events {
		_, err := k.client.CoreV1().Events(pod.Namespace).Create(ctx, event, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	if equality.Semantic.DeepEqual(pod.Status, start.pod.Status) {
		return nil
	}
	_, err = k.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, start.pod, metav1.UpdateOptions{})
	return err
}

func (k *kubelet) start(pod *corev1.Pod) (*podStart, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	disk, simulated := k.disks[pod.Spec.NodeName]
	if !simulated {
		return nil, false
	}
	start := &podStart{pod: pod.DeepCopy(), images: k.images, disk: disk, now: metav1.Now()}
	start.advance()
	return start, true
}

func (k *kubelet) remove(ctx context.Context, pod *corev1.Pod) error {
	options := metav1.NewDeleteOptions(0)
	options.Preconditions = metav1.NewUIDPreconditions(string(pod.UID))
	err := k.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *options)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
		return fmt.Errorf("delete pod %s/%s: %w", pod.Namespace, pod.Name, err)
	}
	return nil
}

func finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// dropNode deletes the pods of a node that is gone.
func (k *kubelet) dropNode(ctx context.Context, name string) error {
	k.forget(name)
	pods, err := k.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name})
	if err != nil {
		return fmt.Errorf("list the pods of node %s: %w", name, err)
	}
	for i := range pods.Items {
		if err := k.remove(ctx, &pods.Items[i]); err != nil {
			return err
		}
	}
	return nil
}
