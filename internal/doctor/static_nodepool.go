package doctor

import (
	"fmt"
	"slices"
)

// checkStaticNodePool is for backend: nodePool.
func (e *exam) checkStaticNodePool() {
	name := e.pool.Spec.NodePool
	if name == "" {
		return
	}
	if !e.hasKarpenter() {
		e.add(Error, "static-node-pool", "the cluster has no Karpenter NodePools", "install Karpenter with the feature gate StaticCapacity, or use backend: deployment")
		return
	}
	pools, err := e.karpenterPools()
	if e.unreadable("static-node-pool", err) {
		return
	}
	i := slices.IndexFunc(pools, func(p karpenterPool) bool { return p.Name == name })
	if i < 0 {
		e.add(Error, "static-node-pool", "NodePool "+name+" does not exist", "create it with spec.replicas: 0, or correct nodePool")
		return
	}
	pool := pools[i]
	if pool.Spec.Replicas == nil {
		e.add(Error, "static-node-pool", "NodePool "+name+" has no spec.replicas, and Karpenter does not let that be added", "create it anew with spec.replicas: 0")
		return
	}
	scheduled, _ := e.peaks()
	if limit, limited := pool.Spec.Limits["nodes"]; limited && limit.Value() < int64(scheduled) {
		e.add(Warning, "node-pool-limit", fmt.Sprintf("NodePool %s is limited to %s nodes, and the pool needs %d", name, &limit, scheduled),
			"raise its limits.nodes, and allow for the busy nodes too")
	}
	for _, mark := range deployerMarks {
		if pool.Labels[mark.key] != "" || pool.Annotations[mark.key] != "" {
			e.add(Warning, "other-writer", fmt.Sprintf("%s manages NodePool %s, and evicts pods if it resets spec.replicas below the busy nodes", mark.tool, name),
				"make sure that "+mark.tool+" leaves spec.replicas alone")
		}
	}
}

func nodePoolRules(name string) []rule {
	return []rule{
		{"", "pods", readVerbs, ""}, {"", "nodes", "patch", ""},
		{karpenterGroup, "nodepools", readVerbs, ""}, {karpenterGroup, "nodeclaims", readVerbs, ""}, {karpenterGroup, "nodepools", "patch", name},
	}
}
