package config

import (
	"strings"

	"github.com/forewarm/forewarm/internal/overlay"
	"github.com/forewarm/forewarm/provisioner"
)

// readNodePool comes before the floors, which count the NodePool's busy nodes and so need no pod selector.
func (p *poolReader) readNodePool(o *object) {
	name, backend := o.get("nodePool"), o.get("backend")
	switch written, _ := backend.scalar(); {
	case backend.set() && strings.EqualFold(written, string(provisioner.BackendNodePool)):
		p.pool.Spec.NodePool, p.namesRealPods = name.required("name a Karpenter NodePool that has spec.replicas").objectName(), true
	case backend.overridden() && !name.overridden():
		// An override may leave this backend without also having to remove the file's NodePool.
	default:
		name.refused("applies only to backend: nodePool", "set that backend, or remove it")
	}
}

// fitBackend refuses what the backend cannot do, and keeps a NodePool's image cache to that NodePool's nodes.
func (p *poolReader) fitBackend(o *object) {
	spec := &p.pool.Spec
	if spec.FillNode && (spec.Backend == provisioner.BackendNodePool || spec.Backend == provisioner.BackendPerNode) {
		o.get("backend").problem("does not go with fillNode", "remove one of the two")
	}
	if spec.NodePool != "" {
		spec.NodeSelector = overlay.Map(spec.NodeSelector, map[string]string{"karpenter.sh/nodepool": spec.NodePool})
	}
}
