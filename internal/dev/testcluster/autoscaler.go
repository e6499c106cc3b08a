package testcluster

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	corelisters "k8s.io/client-go/listers/core/v1"
)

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
			return a.syncMachine(ctx, m, l.group.RemoveAfter, placed[m.node.Name], now)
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

// syncMachine brings a machine into the cluster or takes it out. What fails is tried again at the next scan.
func (a *autoscaler) syncMachine(ctx context.Context, m *machine, removeAfter time.Duration, pods []*corev1.Pod, now time.Time) (gone bool) {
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
