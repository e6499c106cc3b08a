package config

import (
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/provisioner"
)

// securityDefaults are the fields of a pod's security context that Forewarm sets.
var securityDefaults = []string{"runAsUser", "runAsGroup", "runAsNonRoot", "seccompProfile"}

func (p *poolReader) readPodSettings(o *object) {
	spec := &p.pool.Spec
	spec.PodSecurity = readPodSecurity(o.get("podSecurityContext"))
	spec.TopologySpreadConstraints = listOf(o.get("topologySpreadConstraints"), readSpreadConstraint)
	o.get("imageCache").fields(func(o *object) {
		spec.Cache.PriorityClassName = o.get("priorityClassName").objectName()
		spec.Cache.Resources = readAs[corev1.ResourceRequirements](o.get("resources"))
		checkResources(o.get("resources"), spec.Cache.Resources)
	})
	if spec.SelectsWindows() {
		const why = "cannot go with a pool of Windows nodes, because Forewarm's cache pods run a Linux program"
		if len(spec.Cache.Images) > 0 {
			o.get("images").problem(why, "remove it, or select Linux nodes")
		}
		if len(spec.Warmup.Steps) > 0 {
			o.get("warmup").problem(why, "remove it, or select Linux nodes")
		}
	}
}

// readPodSecurity takes none for null, which an override through the API and some deployment tools cannot pass on.
func readPodSecurity(v value) (security provisioner.PodSecurity) {
	if v.is(mapNode) {
		kept := *v.node
		kept.entries = slices.DeleteFunc(slices.Clone(kept.entries), func(e entry) bool {
			drops := e.node.kind == nullNode || e.node.kind == blankNode || e.node.kind == scalarNode && strings.EqualFold(e.node.text, "none")
			if drops = drops && slices.Contains(securityDefaults, e.key); drops {
				security.Dropped = append(security.Dropped, e.key)
			}
			return drops
		})
		v.node = &kept
	}
	security.Context = readAs[corev1.PodSecurityContext](v)
	return security
}

func readSpreadConstraint(v value) (constraint corev1.TopologySpreadConstraint) {
	v.fields(func(o *object) {
		before := len(o.reader.problems)
		if constraint = readFields[corev1.TopologySpreadConstraint](o); len(o.reader.problems) > before {
			return
		}
		o.get("maxSkew").required("add maxSkew: 1").integer(1, math.MaxInt32)
		constraint.TopologyKey = o.get("topologyKey").required("add a node label, such as topology.kubernetes.io/zone").labelKey()
		constraint.WhenUnsatisfiable = corev1.UnsatisfiableConstraintAction(
			o.get("whenUnsatisfiable").required("add DoNotSchedule or ScheduleAnyway").oneOf("DoNotSchedule", "ScheduleAnyway"))
	})
	return constraint
}

func checkResources(v value, resources corev1.ResourceRequirements) {
	v.at("claims").refused("cannot be set, because these pods have no resource claims", "remove it")
	for _, name := range slices.Sorted(maps.Keys(resources.Limits)) {
		if request := resources.Requests[name]; request.Cmp(resources.Limits[name]) > 0 {
			v.at("requests").at(string(name)).problem("is above its limit", "lower it, or raise the limit")
		}
	}
}
