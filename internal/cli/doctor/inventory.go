package doctor

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	bufferGroup    = "autoscaling.x-k8s.io"
	karpenterGroup = "karpenter.sh"
	// defaultCutoff is Cluster Autoscaler's: it launches no node for a pod of lower priority.
	defaultCutoff = -10
	cutoffFlag    = "--expendable-pods-priority-cutoff"
)

// inventory is what all pools share. Each part is read once, when a check first needs it.
type inventory struct {
	Options
	groups []metav1.APIGroup

	nodes       func() ([]node, error)
	deployments func() ([]appsv1.Deployment, error)
	daemonSets  func() ([]appsv1.DaemonSet, error)
	classes     func() ([]schedulingv1.PriorityClass, error)
	cutoff      func() int32

	hardAffinityPods func() ([]hardAffinityPod, error)
	karpenterPools   func() ([]karpenterPool, error)
}

func readCluster(ctx context.Context, options Options) (*inventory, error) {
	var served metav1.APIGroupList
	if err := options.Client.Discovery().RESTClient().Get().AbsPath("/apis").Do(ctx).Into(&served); err != nil {
		return nil, fmt.Errorf("reach the inventory: %w", err)
	}
	c := &inventory{Options: options, groups: served.Groups}
	c.nodes = sync.OnceValues(func() ([]node, error) { return c.readNodes(ctx) })
	c.deployments = sync.OnceValues(func() ([]appsv1.Deployment, error) {
		list, err := c.Client.AppsV1().Deployments("").List(ctx, metav1.ListOptions{})
		return list.Items, err
	})
	c.daemonSets = sync.OnceValues(func() ([]appsv1.DaemonSet, error) {
		list, err := c.Client.AppsV1().DaemonSets("").List(ctx, metav1.ListOptions{})
		return list.Items, err
	})
	c.classes = sync.OnceValues(func() ([]schedulingv1.PriorityClass, error) {
		list, err := c.Client.SchedulingV1().PriorityClasses().List(ctx, metav1.ListOptions{})
		return list.Items, err
	})
	c.cutoff = sync.OnceValue(c.readCutoff)
	c.hardAffinityPods = sync.OnceValues(func() ([]hardAffinityPod, error) { return c.readHardAffinityPods(ctx) })
	c.karpenterPools = sync.OnceValues(func() ([]karpenterPool, error) { return c.readKarpenterPools(ctx) })
	return c, nil
}

func (c *inventory) versionsOf(group string) []metav1.GroupVersionForDiscovery {
	for _, served := range c.groups {
		if served.Name == group {
			return served.Versions
		}
	}
	return nil
}

// hasKarpenter matters because Karpenter has no priority cutoff, and launches node types that are not there yet.
func (c *inventory) hasKarpenter() bool { return len(c.versionsOf(karpenterGroup)) > 0 }

// readCutoff falls back on the default: a managed autoscaler runs where nobody can see its flags.
func (c *inventory) readCutoff() int32 {
	deployments, err := c.deployments()
	if err != nil {
		return defaultCutoff
	}
	for _, deployment := range deployments {
		for _, container := range deployment.Spec.Template.Spec.Containers {
			line := strings.Join(slices.Concat(container.Command, container.Args), " ")
			_, rest, _ := strings.Cut(line, cutoffFlag)
			if words := strings.Fields(strings.TrimPrefix(rest, "=")); len(words) > 0 {
				if cutoff, err := strconv.ParseInt(words[0], 10, 32); err == nil {
					return int32(cutoff)
				}
			}
		}
	}
	return defaultCutoff
}
