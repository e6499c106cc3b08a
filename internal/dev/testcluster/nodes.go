package testcluster

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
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
	c.nodes.kubelet.adopt(node.Name)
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
	return c.nodes.kubelet.dropNode(ctx, name)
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
