package starts

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/wait"
	"github.com/forewarm/forewarm/provisioner"
)

const (
	// settling is how many seconds a burst of pods gets to be bound or turned away.
	settling = 3
	// A pod that has waited for hopeless may never start, and says nothing of the count that others need.
	hopeless = 15 * time.Minute
	// karpenterPool is the label that names a node's NodePool.
	karpenterPool = "karpenter.sh/nodepool"
)

// Seen is a pool after one pass.
type Seen struct {
	*snapshot.Pool
	// Watched is set while none of the pods that it selects can be missed, and Loading until that is known.
	Watched, Loading bool
	Held             []provisioner.Spare
}

// pool is what is kept of one pool.
type pool struct {
	Seen
	// placeholder is made from Config when it is first needed.
	placeholder *fit.Pod
	// behind is set while some of its pods may have started unnoticed.
	behind bool
	// queue has its pods that have not started, in the order of their coming.
	queue []*pending
	// takes are the pods whose room has not been replaced yet, oldest first.
	takes []take

	// warm and cold are oldest first. unstored is set if cold has grown since storedAt.
	warm, cold []wait.Start
	unstored   bool
	storedAt   time.Time
	tally      Tally
}

type take struct {
	at    time.Time
	worth float64
}

// Observe takes each pass's snapshot, after the ledger has.
func (r *Recorder) Observe(seen Seen) {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.pools[seen.Name]
	if p == nil {
		p = &pool{Seen: Seen{Pool: seen.Pool}}
		r.pools[seen.Name] = p
	}
	if seen.Frozen { // its watches stay as they were
		seen.Watched = seen.Watched || p.Watched
	}
	sameChoice := reflect.DeepEqual(p.Config.PodSelector, seen.Config.PodSelector) && slices.Equal(p.Config.PodNamespaces, seen.Config.PodNamespaces)
	p.behind = seen.Watched && (p.behind || !p.Watched || !sameChoice)
	if !seen.Config.Spec.Backend.Traits().RunsPods && seen.Status.Known {
		r.freeRoomMoved(p, seen.Held)
	}
	p.Seen, p.placeholder = seen, nil
}

// Forget drops a pool that has gone.
func (r *Recorder) Forget(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.orphans = r.orphans || r.pools[name] != nil
	delete(r.pools, name)
}

// selects passes the labels by pointer, since a copy would be allocated for every pool that is asked.
func (p *pool) selects(pod *cluster.Pod) bool { return p.Config.Selects(pod.Namespace, &pod.LabelSet) }

func (p *pool) shape() *fit.Pod {
	if p.placeholder == nil {
		p.placeholder = new(p.Config.Spec.Placeholder())
	}
	return p.placeholder
}

// owns reports whether a node, which may be nil, is one of the pool's.
func (p *pool) owns(node *cluster.Node) bool {
	if name := p.Config.Spec.NodePool; node != nil && name != "" {
		return node.Labels[karpenterPool] == name
	}
	return node != nil && p.shape().Selects(&node.Node)
}

// worth is a pod's size in placeholders. Where those are whole nodes, a pod with no node yet counts as one.
func (p *pool) worth(pod *fit.Pod, node *cluster.Node) float64 {
	switch whole := p.Config.Spec.Backend.Traits().WholeNodes; {
	case pod == nil:
		return 0
	case whole && node != nil:
		return fit.Pod{Requests: node.Allocatable}.Worth(pod.Requests)
	case whole || len(p.Config.Spec.Requests) == 0:
		return 1
	}
	return p.shape().Worth(pod.Requests)
}

func (p *pool) images() []string {
	return slices.Concat(p.Config.Spec.Cache.Images, p.Config.Spec.Cache.VolumeImages)
}

var capNames = map[string]string{"suspended": "a suspension", "limits": "its limits", "frozen": "the problem that has frozen it"}

// state is the pool as a pod that comes now finds it.
func (p *pool) state() *wait.Pool {
	found := &wait.Pool{Name: p.Name, Images: p.images(), Seen: p.Status.Known, Wanted: p.Status.DesiredPods, Warm: p.Status.Warm, LeastWarm: p.Status.Warm}
	if limit := p.Decision.Cap; limit != nil {
		found.Cap = cmp.Or(capNames[limit.By], limit.By)
	}
	for _, c := range p.Status.Conditions {
		if c.Type == condition.Short.Type && slices.Contains([]string{condition.ShortRefused.Reason, condition.ShortQuota.Reason, condition.ShortAdmission.Reason}, c.Reason) {
			found.Refusal = c.Message
		}
	}
	for _, proposal := range p.Decision.Proposals {
		if !proposal.ObserveOnly && proposal.Source != snapshot.SourceForecast && proposal.Count == found.Wanted {
			found.InUse = max(found.InUse, min(proposal.InUse, proposal.Total))
		}
	}
	return found
}

// updateQueue notes, for each pod that waits for a node, what the pool lacks. A count is enough for a pod if it covers
// the room that has been taken and not replaced, and every pod that waits once its burst has settled.
func (r *Recorder) updateQueue(p *pool, now time.Time) {
	if len(p.queue)+len(p.takes) == 0 {
		return
	}
	state, demand := p.state(), 0.0
	for _, t := range p.takes {
		demand += t.worth
	}
	lacking := float64(max(0, state.Wanted+state.InUse-state.Warm))
	for len(p.takes) > 0 && now.Sub(p.takes[0].at) > settling*time.Second && (demand-p.takes[0].worth >= lacking-rounding || now.Sub(p.takes[0].at) > hopeless) {
		demand, p.takes = demand-p.takes[0].worth, p.takes[1:]
	}
	p.queue = slices.DeleteFunc(p.queue, func(w *pending) bool {
		if !p.selects(w.pod) {
			delete(w.found, p.Name)
		}
		return r.pending[w.pod.UID] != w || w.found[p.Name] == nil
	})
	for _, w := range p.queue {
		if !w.pod.Bound && w.found[p.Name].Misfit == "" && now.Sub(w.came) < hopeless {
			demand += p.worth(w.pod.Fit, nil) / float64(len(w.found)) // pools that select the same pods share them out
		}
	}
	for _, w := range p.queue {
		found := w.found[p.Name]
		if w.pod.Bound {
			continue
		}
		found.LeastWarm = min(found.LeastWarm, state.Warm)
		// Autoscalers refuse every pod with the hard affinity. Its node has to come for a placeholder.
		if _, hard := workload.HardAffinityPool(w.pod.PodAffinity); hard {
			found.Refusal = cmp.Or(state.Refusal, found.Refusal)
		} else if w.pod.IsUnschedulable() {
			found.Refusal = cmp.Or(r.reconciler.Refusal(w.pod), found.Refusal)
		}
		if len(p.takes) > found.Takers {
			found.Takers, found.TakenWithin = len(p.takes), w.came.Sub(p.takes[0].at)
		}
		if found.Demand == 0 || now.Sub(w.came) <= settling*time.Second {
			if found.Demand = demand; w.pod.Unschedulable != nil && found.Misfit == "" {
				found.Misfit = r.misfit(p, w.pod)
			}
		}
	}
}
