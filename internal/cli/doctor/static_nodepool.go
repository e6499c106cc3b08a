package doctor

import (
	"fmt"
	"slices"
)

// checkStaticNodePool is for backend: nodePool.
func (pc *poolCheck) checkStaticNodePool() {
	name := pc.pool.Spec.NodePool
	if name == "" {
		return
	}
	if !pc.hasKarpenter() {
		pc.add(Error, "static-node-pool", "the cluster has no Karpenter NodePools", "install Karpenter with the feature gate StaticCapacity, or use backend: deployment")
		return
	}
	pools, err := pc.karpenterPools()
	if pc.unreadable("static-node-pool", err) {
		return
	}
	i := slices.IndexFunc(pools, func(p karpenterPool) bool { return p.Name == name })
	if i < 0 {
		pc.add(Error, "static-node-pool", "NodePool "+name+" does not exist", "create it with spec.replicas: 0, or correct nodePool")
		return
	}
	pool := pools[i]
	if pool.Spec.Replicas == nil {
		pc.add(Error, "static-node-pool", "NodePool "+name+" has no spec.replicas, and Karpenter does not let that be added", "create it anew with spec.replicas: 0")
		return
	}
	scheduled, _ := pc.peaks()
	if limit, limited := pool.Spec.Limits["nodes"]; limited && limit.Value() < int64(scheduled) {
		pc.add(Warning, "node-pool-limit", fmt.Sprintf("NodePool %s is limited to %s nodes, and the pool needs %d", name, &limit, scheduled),
			"raise its limits.nodes, and allow for the busy nodes too")
	}
	for _, mark := range deployerMarks {
		if pool.Labels[mark.key] != "" || pool.Annotations[mark.key] != "" {
			pc.add(Warning, "other-writer", fmt.Sprintf("%s manages NodePool %s, and evicts pods if it resets spec.replicas below the busy nodes", mark.tool, name),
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
