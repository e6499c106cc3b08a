package testcluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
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

// autoscaler stands in for Cluster Autoscaler or Karpenter.
type autoscaler struct {
	cluster *Cluster
	pods    corelisters.PodLister
	nodes   corelisters.NodeLister

	mu           sync.Mutex
	launchers    []*Launcher
	waitingSince map[types.UID]time.Time
}

func (a *autoscaler) run(ctx context.Context) {
	for ctx.Err() == nil {
		a.scan(ctx, time.Now())
		time.Sleep(2 * pollInterval)
	}
}

func (a *autoscaler) scan(ctx context.Context, now time.Time) {
	a.mu.Lock()
	defer a.mu.Unlock()
	pods, err := a.pods.List(labels.Everything())
	if err != nil || len(a.launchers) == 0 {
		return
	}
	placed, pending := sortPods(pods)
	a.noteWaiting(pending, now)
	for _, pod := range pending {
		if m := a.place(pod, placed, now); m != nil {
			placed[m.node.Name] = append(placed[m.node.Name], pod)
		}
	}
	for _, l := range a.launchers {
		l.machines = slices.DeleteFunc(l.machines, func(m *machine) bool {
			return a.tend(ctx, m, l.group.RemoveAfter, placed[m.node.Name], now)
		})
	}
}

func (a *autoscaler) noteWaiting(pending []*corev1.Pod, now time.Time) {
	since := map[types.UID]time.Time{}
	for _, pod := range pending {
		since[pod.UID] = cmp.Or(a.waitingSince[pod.UID], now)
	}
	a.waitingSince = since
}

// place tries the machines already launched first, so that waiting pods never buy a node twice.
func (a *autoscaler) place(pod *corev1.Pod, placed map[string][]*corev1.Pod, now time.Time) *machine {
	for _, l := range a.launchers {
		for _, m := range l.machines {
			if fits(pod, m.object, placed[m.node.Name]) {
				return m
			}
		}
	}
	for _, l := range a.launchers {
		if now.Sub(a.waitingSince[pod.UID]) < l.group.BatchWindow {
			continue
		}
		if m := l.launchFor(pod, now); m != nil {
			return m
		}
	}
	return nil
}

// tend brings a machine into the cluster or takes it out. What fails is tried again at the next scan.
func (a *autoscaler) tend(ctx context.Context, m *machine, removeAfter time.Duration, pods []*corev1.Pod, now time.Time) (gone bool) {
	if !m.joined {
		if !now.Before(m.readyAt) {
			_, err := a.cluster.AddNode(ctx, m.node)
			m.joined, m.usedAt = err == nil, now
		}
		return false
	}
	if live, err := a.nodes.Get(m.node.Name); err == nil {
		m.object = live
	} else if m.object.UID != "" {
		return true // someone else removed it
	}
	if slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !ofDaemonSet(pod) }) {
		m.usedAt = now
	}
	return removeAfter > 0 && now.Sub(m.usedAt) >= removeAfter && a.cluster.RemoveNode(ctx, m.node.Name) == nil
}
