package config

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// readFillNode gives a pool that fills nodes the small placeholder with which it brings its first node to measure.
func (p *poolReader) readFillNode(o *object, requests corev1.ResourceList) {
	if p.pool.Spec.FillNode = o.get("fillNode").flag(); p.pool.Spec.FillNode {
		refuseBeside("fillNode", "remove it; fillNode measures the size", o.get("cpu"), o.get("memory"), o.get("memoryMb"), o.get("resources"))
		requests[corev1.ResourceCPU], requests[corev1.ResourceMemory] = resource.MustParse("100m"), resource.MustParse("128Mi")
	}
}
