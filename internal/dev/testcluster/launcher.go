package testcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// A NodeGroup is a kind of node that is launched when a pod that would fit it is unschedulable.
type NodeGroup struct {
	// Node is the template. Its name is the prefix of the nodes' names.
	Node Node
	// Zones spreads the nodes, as far as the pods allow. The default is the template's zone.
	Zones []string
	// Delay is the time from launch to Ready.
	Delay time.Duration
	// BatchWindow is how long a pod must be unschedulable before a node is launched for it. Karpenter's is a second.
	BatchWindow time.Duration
	// Max caps the group's size. Zero is no cap.
	Max int
	// RemoveAfter is how long a node may hold only DaemonSet pods. Zero keeps it for ever.
	RemoveAfter time.Duration
}

// A Launcher runs one NodeGroup.
type Launcher struct {
	group      NodeGroup
	autoscaler *autoscaler
	machines   []*machine
	launches   int
}

// A machine is a launched node, which may still be on its way.
type machine struct {
	node    Node
	object  *corev1.Node
	readyAt time.Time
	joined  bool
	usedAt  time.Time
}

// AddNodeGroup starts launching nodes. A pod that fits several groups gets a node of the one added first.
func (c *Cluster) AddNodeGroup(group NodeGroup) (*Launcher, error) {
	if _, err := group.Node.object(); err != nil {
		return nil, err
	}
	group.Node.Name = cmp.Or(group.Node.Name, uniqueName("group"))
	if len(group.Zones) == 0 {
		group.Zones = []string{group.Node.Zone}
	}
	a := c.nodes.autoscaler
	a.mu.Lock()
	defer a.mu.Unlock()
	launcher := &Launcher{group: group, autoscaler: a}
	a.launchers = append(a.launchers, launcher)
	return launcher, nil
}

// Launches counts the nodes ever launched, including those on their way or gone again.
func (l *Launcher) Launches() int {
	l.autoscaler.mu.Lock()
	defer l.autoscaler.mu.Unlock()
	return l.launches
}

// Nodes names the group's nodes that are in the cluster now.
func (l *Launcher) Nodes() []string {
	l.autoscaler.mu.Lock()
	defer l.autoscaler.mu.Unlock()
	var names []string
	for _, m := range l.machines {
		if m.joined {
			names = append(names, m.node.Name)
		}
	}
	return names
}

// Close stops launching, and removes the group's nodes.
func (l *Launcher) Close(ctx context.Context) error {
	a := l.autoscaler
	a.mu.Lock()
	defer a.mu.Unlock()
	a.launchers = slices.DeleteFunc(a.launchers, func(other *Launcher) bool { return other == l })
	var failures []error
	for _, m := range l.machines {
		failures = append(failures, a.cluster.RemoveNode(ctx, m.node.Name))
	}
	l.machines = nil
	return errors.Join(failures...)
}

// launchFor returns a new machine that pod fits, in the emptiest zone that it allows, or nil.
func (l *Launcher) launchFor(pod *corev1.Pod, now time.Time) *machine {
	if l.group.Max > 0 && len(l.machines) >= l.group.Max {
		return nil
	}
	size := map[string]int{}
	for _, m := range l.machines {
		size[m.node.Zone]++
	}
	for _, zone := range slices.SortedStableFunc(slices.Values(l.group.Zones), func(a, b string) int { return size[a] - size[b] }) {
		node := l.group.Node
		node.Name, node.Zone = fmt.Sprintf("%s-%d", node.Name, l.launches+1), zone
		if object, err := node.object(); err == nil && fits(pod, object, nil) {
			m := &machine{node: node, object: object, readyAt: now.Add(l.group.Delay)}
			l.machines = append(l.machines, m)
			l.launches++
			return m
		}
	}
	return nil
}
