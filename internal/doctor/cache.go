package doctor

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/provisioner"
)

// checkCache takes the placeholders' nodes as homes, which is empty for a pool that has only a cache.
func (e *exam) checkCache(nodes, homes []node) {
	pod := e.objects.DaemonSet.Spec.Template.Spec
	on := tolerated(selected(nodes, pod), pod)
	linux := corev1.PodSpec{NodeSelector: map[string]string{corev1.LabelOSStable: "linux"}}
	switch spec := e.pool.Spec; {
	case len(on) == 0 && len(homes) > 0:
		e.add(Error, "image-cache", "the image cache would run on no node, although placeholders can run on "+homes[0].Name,
			"give the pool a nodeSelector for its Linux nodes; without one, a GPU pool's cache goes by the clouds' and NVIDIA's GPU labels")
	case len(on) == 0:
		e.add(Warning, "image-cache", "the image cache would run on no node", "check the pool's nodeSelector, nodeAffinity, zones and tolerations"+scaledToZero)
	case len(on) == len(tolerated(selected(nodes, linux), pod)) && !confinesToPool(spec):
		e.add(Warning, "image-cache", fmt.Sprintf("the image cache would run on every node that it tolerates, %d at present, and pull %s to each", len(on), some(spec.Cache.Images)),
			"give the pool a nodeSelector for the nodes that need the images, or set disableDaemonSetImageCache and imageCacheOnPausePods")
	}
}

// confinesToPool is false of a pool that names no more than an operating system, an architecture and zones.
func confinesToPool(spec provisioner.Spec) bool {
	for key := range spec.NodeSelector {
		if key != corev1.LabelOSStable && key != corev1.LabelArchStable {
			return true
		}
	}
	_, gpu := spec.Requests["nvidia.com/gpu"]
	return spec.NodeAffinity != nil || gpu && len(spec.NodeSelector) == 0
}
