package provisioner

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/forewarm/forewarm/internal/cluster"
)

// backendPerNode holds a slice of each matching node with a DaemonSet of placeholder pods, while the count is above zero.
const backendPerNode Backend = "perNode"

type perNodeBackend struct{}

// applyUpkeep has nothing to do, since the DaemonSet rolls its own pods.
func (perNodeBackend) applyUpkeep(context.Context, *view, Target) error { return nil }

func (perNodeBackend) render(into *Objects, owner Owner, spec Spec, count int) {
	if count > 0 {
		into.PerNode = renderPerNode(owner, spec).DeepCopy()
	}
}

func (perNodeBackend) objects(spec Spec) []objectID {
	return []objectID{{kindDaemonSet, spec.Namespace, spec.placeholderName()}}
}

// applyCount deletes the DaemonSet at zero, so that an autoscaler stops allowing for it on new nodes.
func (perNodeBackend) applyCount(ctx context.Context, v *view, target Target) error {
	if target.Count == 0 {
		return v.r.switchOff(ctx, v.main, target.Reason)
	}
	stored, err := v.scope.daemonSets.converge(ctx, v.main, renderPerNode(v.r.options.Owner, v.spec))
	if v.main == nil && stored != nil {
		v.r.recordChange(stored.pool, scaleChange{v.r.eventSubject(stored), 0, 1, target.Reason})
	}
	return err
}

func (o *object) isPerNode() bool { return o.in.Kind == kindDaemonSet && o.Name == objectName(o.pool) }

func (r *Reconciler) switchOff(ctx context.Context, daemonSet *object, reason string) error {
	if !daemonSet.writable() {
		return nil
	}
	err := daemonSet.in.remove(ctx, daemonSet)
	if err == nil {
		r.recordChange(daemonSet.pool, scaleChange{r.eventSubject(daemonSet), 1, 0, reason})
	}
	return unlessWatched(daemonSet.in.Watch, err)
}

// observe wants a placeholder on each matching node that has room. Where it has none, real pods are using the slice.
// A node that the pods cannot go to needs no slice.
func (perNodeBackend) observe(v *view, status *Status) (map[string]int, []nodeTiming) {
	nodes := 0
	if v.main.writable() && status.DesiredPods > 0 {
		nodes = max(v.main.nodes, len(v.placeholders))
	}
	before, misfits := len(v.placeholders), v.judged().misfits
	v.placeholders = slices.DeleteFunc(v.placeholders, func(p *cluster.Pod) bool {
		return p.Unschedulable != nil || misfits[p.UID].lost || misfits[p.UID].clash
	})
	inUse := before - len(v.placeholders)
	status.DesiredPods = max(nodes-inUse, 0)
	warmByZone := v.countPlaceholders(status)
	var refusal string
	if before < nodes {
		refusal = v.r.lastRefusal(v.main)
	}
	v.explainShortage(status, refusal)
	status.PodStates.Pending += inUse
	return warmByZone, nil
}

func renderPerNode(owner Owner, spec Spec) *appsv1.DaemonSet {
	spec.OnePerNode = false
	template := placeholderTemplate(owner, spec)
	template.Spec.TopologySpreadConstraints = nil
	// Placeholders that wait for room would stall any gentler rollout.
	return renderDaemonSet(owner, spec, spec.placeholderName(), template, appsv1.DaemonSetUpdateStrategy{
		Type:          appsv1.RollingUpdateDaemonSetStrategyType,
		RollingUpdate: &appsv1.RollingUpdateDaemonSet{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromString("100%"))},
	})
}
