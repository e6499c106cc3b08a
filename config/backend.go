package config

import (
	"strings"

	"github.com/forewarm/forewarm/provisioner"
)

func (p *poolReader) readBackend(o *object) {
	spec := &p.pool.Spec
	backend, strategy := o.get("backend"), o.get("provisioningStrategy")
	spec.PauseImage = o.get("pauseImageUrl").image()
	spec.DisablePlaceholders = o.get("disableCapacityPreprovisionerDeployment").flag()
	spec.Backend = provisioner.BackendDeployment
	if backend.set() {
		spec.Backend = provisioner.Backend(backend.oneOf(provisioner.BackendNames()...))
	}
	switch {
	case spec.Backend == provisioner.BackendCapacityBuffer, spec.Backend == "":
		spec.ProvisioningStrategy = strategy.text()
	case backend.overridden() && !strategy.overridden():
		// An override may leave the buffer without also having to remove the file's strategy.
	default:
		strategy.refused("applies only to backend: capacityBuffer", "set that backend, or remove it")
	}
}

// readNodePool comes before the floors, which count the NodePool's busy nodes and so need no pod selector.
func (p *poolReader) readNodePool(o *object) {
	name, backend := o.get("nodePool"), o.get("backend")
	switch {
	case strings.EqualFold(backend.peek(), string(provisioner.BackendNodePool)):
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
	if traits := spec.Backend.Traits(); spec.FillNode && (traits.WholeNodes || traits.OnEveryNode) {
		o.get("backend").problem("does not go with fillNode", "remove one of the two")
	}
	if spec.NodePool != "" {
		spec.NodeSelector = Overlay(spec.NodeSelector, map[string]string{"karpenter.sh/nodepool": spec.NodePool})
	}
}
