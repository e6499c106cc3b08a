package provisioner

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	defaultPauseImage = "registry.k8s.io/pause:3.10"
	// A numeric user passes runAsNonRoot, whatever user the image names.
	podUser = 65535

	pauseContainer = "pause"
	safeToEvict    = "cluster-autoscaler.kubernetes.io/safe-to-evict"
)

// keepNodeAnnotations stop an autoscaler from removing a pod's node. On a DaemonSet's pod they would keep it for ever.
var keepNodeAnnotations = []string{safeToEvict, "karpenter.sh/do-not-disrupt", "karpenter.sh/do-not-evict"}

// Templates share memory with the spec, so nothing that they take from it may be changed in place.
func placeholderTemplate(owner Owner, spec Spec) corev1.PodTemplateSpec {
	template := baseTemplate(owner, spec, RolePlaceholder, spec.placeholderPlacement())
	template.Annotations[safeToEvict] = cmp.Or(template.Annotations[safeToEvict], "true")

	pod := &template.Spec
	pod.PriorityClassName = cmp.Or(spec.PriorityClassName, PlaceholderClass)
	pod.SchedulerName = spec.SchedulerName
	if spec.RuntimeClassName != "" {
		pod.RuntimeClassName = new(spec.RuntimeClassName)
	}
	pod.ResourceClaims = spec.ResourceClaims
	size := corev1.ResourceRequirements{Requests: spec.Requests, Limits: spec.Requests}
	pod.Containers = []corev1.Container{restrictedContainer(pauseContainer, cmp.Or(spec.PauseImage, defaultPauseImage), size)}
	if spec.Sample != nil && spec.usesFreeRoom() {
		for _, port := range spec.Sample.HostPorts {
			port.ContainerPort = port.HostPort
			pod.Containers[0].Ports = append(pod.Containers[0].Ports, port)
		}
	}
	if spec.cachesOnPlaceholders() {
		addImages(pod, spec.Cache, !spec.UsesDaemonSet())
		shrinkPause(pod)
	}

	siblings := &metav1.LabelSelector{MatchLabels: owner.podLabels(spec.Name, RolePlaceholder)}
	pod.TopologySpreadConstraints = spreadConstraints(spec, siblings)
	if avoids := spec.avoids(owner); avoids != nil {
		pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
		pod.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: avoids}
	}
	if zones := spec.volumeZones(); zones != nil {
		// Karpenter may know more zones than there are placeholders, and fills the preferred ones first.
		pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
		nodes := cmp.Or(pod.Affinity.NodeAffinity, &corev1.NodeAffinity{})
		nodes.PreferredDuringSchedulingIgnoredDuringExecution = append(nodes.PreferredDuringSchedulingIgnoredDuringExecution, corev1.PreferredSchedulingTerm{
			Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{hasLabel(corev1.LabelTopologyZone, zones...)}},
		})
		pod.Affinity.NodeAffinity = nodes
	}
	return template
}

// shrinkPause takes what the image containers request off the pause container, so that the placeholder keeps its size.
func shrinkPause(pod *corev1.PodSpec) {
	pause := pod.Containers[0].Resources
	for name, left := range pause.Requests {
		for _, image := range pod.Containers[1:] {
			left.Sub(image.Resources.Requests[name])
		}
		if left.Sign() > 0 {
			pause.Requests[name], pause.Limits[name] = left, left.DeepCopy()
		}
	}
}

// nodeTemplate is what cache pods and warm-up pods share.
func nodeTemplate(owner Owner, spec Spec, role string) corev1.PodTemplateSpec {
	template := baseTemplate(owner, spec, role, spec.cachePlacement())
	maps.DeleteFunc(template.Annotations, func(key, _ string) bool { return slices.Contains(keepNodeAnnotations, key) })
	template.Spec.PriorityClassName = cmp.Or(spec.Cache.PriorityClassName, ImageCacheClass)
	return template
}

func baseTemplate(owner Owner, spec Spec, role string, pod corev1.PodSpec) corev1.PodTemplateSpec {
	// A service mesh's proxy would add to each pod's size, and hold up its end.
	labels, annotations := map[string]string{"sidecar.istio.io/inject": "false"}, map[string]string{"linkerd.io/inject": "disabled"}
	maps.Copy(labels, spec.PodLabels)
	maps.Copy(labels, owner.podLabels(spec.Name, role))
	delete(labels, LabelImagesReady)
	maps.Copy(annotations, spec.PodAnnotations)

	pod.ImagePullSecrets = spec.ImagePullSecrets
	pod.ServiceAccountName = spec.ServiceAccountName
	pod.TerminationGracePeriodSeconds = new(int64(0)) // a preempting pod waits out its victim's grace period
	pod.AutomountServiceAccountToken, pod.EnableServiceLinks = new(false), new(false)
	pod.SecurityContext = spec.PodSecurity.merged()
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels, Annotations: annotations}, Spec: pod}
}

// merged lays the pool's settings over the defaults that it has not dropped.
func (s PodSecurity) merged() *corev1.PodSecurityContext {
	context := s.Context.DeepCopy()
	keeps := func(field string) bool { return !slices.Contains(s.Dropped, field) }
	if context.RunAsUser == nil && keeps("runAsUser") {
		context.RunAsUser = new(int64(podUser))
	}
	if context.RunAsGroup == nil && keeps("runAsGroup") {
		context.RunAsGroup = new(int64(podUser))
	}
	if context.RunAsNonRoot == nil && keeps("runAsNonRoot") && !isRoot(context.RunAsUser) {
		context.RunAsNonRoot = new(true)
	}
	if context.SeccompProfile == nil && keeps("seccompProfile") {
		context.SeccompProfile = &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault}
	}
	return context
}

func isRoot(user *int64) bool { return user != nil && *user == 0 }

func restrictedContainer(name, image string, size corev1.ResourceRequirements) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Resources: *size.DeepCopy(),
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}
