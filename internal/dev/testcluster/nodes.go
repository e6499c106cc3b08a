package testcluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// A Node describes a simulated node. Every field is optional.
type Node struct {
	Name      string
	CPU       string            // allocatable; default 4
	Memory    string            // allocatable; default 16Gi
	Resources map[string]string // such as nvidia.com/gpu, or pods
	Zone      string
	Labels    map[string]string
	Taints    []corev1.Taint
	// NoKubelet leaves the node's pods alone, for a test that writes their status itself.
	NoKubelet bool
}

func (n Node) object() (*corev1.Node, error) {
	amounts := map[string]string{
		"cpu": cmp.Or(n.CPU, "4"), "memory": cmp.Or(n.Memory, "16Gi"), "ephemeral-storage": "100Gi", "pods": "110",
	}
	maps.Copy(amounts, n.Resources)
	allocatable := corev1.ResourceList{}
	for name, amount := range amounts {
		quantity, err := resource.ParseQuantity(amount)
		if err != nil {
			return nil, fmt.Errorf("node's %s %q: %w", name, amount, err)
		}
		allocatable[corev1.ResourceName(name)] = quantity
	}
	labels := map[string]string{corev1.LabelHostname: n.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64"}
	if n.Zone != "" {
		labels[corev1.LabelTopologyZone] = n.Zone
	}
	maps.Copy(labels, n.Labels)
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: n.Name, Labels: labels},
		Spec:       corev1.NodeSpec{Taints: n.Taints},
		Status: corev1.NodeStatus{
			Capacity: allocatable, Allocatable: allocatable,
			Conditions: []corev1.NodeCondition{{
				Type: corev1.NodeReady, Status: corev1.ConditionTrue, Reason: "KubeletReady",
				LastHeartbeatTime: metav1.Now(), LastTransitionTime: metav1.Now(),
			}},
		},
	}, nil
}

// AddNode adds a Ready node and returns its name.
func (c *Cluster) AddNode(ctx context.Context, node Node) (string, error) {
	node.Name = cmp.Or(node.Name, uniqueName("node-"))
	object, err := node.object()
	if err != nil {
		return "", err
	}
	if !node.NoKubelet {
		c.nodes.kubelet.adopt(node.Name)
	}
	if _, err := c.Client.CoreV1().Nodes().Create(ctx, object, metav1.CreateOptions{}); err != nil {
		return "", fmt.Errorf("add node %s: %w", node.Name, err)
	}
	return node.Name, nil
}

// RemoveNode deletes a node and its pods.
func (c *Cluster) RemoveNode(ctx context.Context, name string) error {
	if err := c.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("remove node %s: %w", name, err)
	}
	return c.nodes.kubelet.abandon(ctx, name)
}

// abandon deletes the pods of a node that is gone.
func (k *kubelet) abandon(ctx context.Context, name string) error {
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

// SetNodeReady sets a node's Ready condition. It adds no taint, and the node's pods stay as they are.
func (c *Cluster) SetNodeReady(ctx context.Context, name string, ready bool) error {
	return c.SetNodeCondition(ctx, name, corev1.NodeReady, ready)
}

// SetNodeCondition is SetNodeReady for any condition.
func (c *Cluster) SetNodeCondition(ctx context.Context, name string, condition corev1.NodeConditionType, holds bool) error {
	patch := fmt.Appendf(nil, `{"status":{"conditions":[{"type":%q,"status":%q}]}}`, condition, conditionStatus(holds))
	_, err := c.Client.CoreV1().Nodes().Patch(ctx, name, types.StrategicMergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func conditionStatus(holds bool) corev1.ConditionStatus {
	if holds {
		return corev1.ConditionTrue
	}
	return corev1.ConditionFalse
}

// simulation is everything that stands in for machines.
type simulation struct {
	kubelet    *kubelet
	autoscaler *autoscaler
	stop       func()
}

func (c *Cluster) startSimulation(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	pods, nodes := factory.Core().V1().Pods(), factory.Core().V1().Nodes()
	kubelet, err := newKubelet(c.Client, pods)
	if err != nil {
		return err
	}
	autoscaler := &autoscaler{cluster: c, pods: pods.Lister(), nodes: nodes.Lister()}

	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	if c.options.Karpenter != nil {
		if err := c.runKarpenterNodes(running, kubelet, nodes); err != nil {
			cancel()
			return err
		}
	}
	factory.Start(running.Done())
	workers.Go(func() { kubelet.run(running) })
	workers.Go(func() { autoscaler.run(running) })
	c.nodes = &simulation{kubelet: kubelet, autoscaler: autoscaler, stop: func() {
		cancel()
		workers.Wait()
	}}
	if !cache.WaitForCacheSync(ctx.Done(), pods.Informer().HasSynced, nodes.Informer().HasSynced) {
		return ctx.Err()
	}
	return nil
}
