package provisioner

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	defaultPauseImage = "registry.k8s.io/pause:3.10"
	// A numeric user passes runAsNonRoot, whatever user the image names.
	podUser = 65535

	pauseContainer       = "pause"
	imageContainerPrefix = "image-"
	idleVolume           = "forewarm-idle"
	idleDir              = "/.forewarm"
	idlePath             = idleDir + "/forewarm-idle"
)

func placeholderTemplate(owner Owner, spec Spec) corev1.PodTemplateSpec {
	template := baseTemplate(owner, spec, RolePlaceholder)
	template.Annotations = map[string]string{"cluster-autoscaler.kubernetes.io/safe-to-evict": "true"}
	maps.Copy(template.Annotations, spec.PodAnnotations)

	pod := &template.Spec
	pod.PriorityClassName = cmp.Or(spec.PriorityClassName, PlaceholderClass)
	pod.SchedulerName = spec.SchedulerName
	pod.Containers = []corev1.Container{restrictedContainer(pauseContainer, cmp.Or(spec.PauseImage, defaultPauseImage), spec.Requests)}
	if spec.cachesOnPlaceholders() {
		addImages(pod, spec.Cache, !spec.usesDaemonSet())
	}

	siblings := &metav1.LabelSelector{MatchLabels: owner.podLabels(spec.Name, RolePlaceholder)}
	// A hard spread would strand placeholders when one zone is full.
	pod.TopologySpreadConstraints = []corev1.TopologySpreadConstraint{{
		MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: siblings,
	}}
	pod.Affinity = withinZones(spec.NodeAffinity, spec.Zones)
	if spec.OnePerNode {
		pod.Affinity = cmp.Or(pod.Affinity, &corev1.Affinity{})
		pod.Affinity.PodAntiAffinity = &corev1.PodAntiAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{LabelSelector: siblings, TopologyKey: corev1.LabelHostname}},
		}
	}
	return template
}

func cacheTemplate(owner Owner, spec Spec) corev1.PodTemplateSpec {
	template := baseTemplate(owner, spec, RoleImageCache)
	pod := &template.Spec
	pod.PriorityClassName = ImageCacheClass
	pod.NodeSelector = map[string]string{corev1.LabelOSStable: "linux"}
	maps.Copy(pod.NodeSelector, spec.NodeSelector)

	nodes := spec.NodeAffinity
	if gpus := spec.Requests["nvidia.com/gpu"]; !gpus.IsZero() && nodes == nil && len(spec.NodeSelector) == 0 {
		nodes = gpuNodes()
	}
	pod.Affinity = withinZones(nodes, spec.Zones)
	addImages(pod, spec.Cache, true)
	return template
}

func baseTemplate(owner Owner, spec Spec, role string) corev1.PodTemplateSpec {
	labels := map[string]string{}
	maps.Copy(labels, spec.PodLabels)
	maps.Copy(labels, owner.podLabels(spec.Name, role))
	delete(labels, LabelImagesReady)
	var tolerations []corev1.Toleration
	for _, toleration := range spec.Tolerations {
		tolerations = append(tolerations, *toleration.DeepCopy())
	}
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: labels},
		Spec: corev1.PodSpec{
			NodeSelector:       maps.Clone(spec.NodeSelector),
			Tolerations:        tolerations,
			ImagePullSecrets:   slices.Clone(spec.ImagePullSecrets),
			ServiceAccountName: spec.ServiceAccountName,
			// A preempting pod waits out its victim's grace period.
			TerminationGracePeriodSeconds: new(int64(0)),
			AutomountServiceAccountToken:  new(false),
			EnableServiceLinks:            new(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), RunAsUser: new(int64(podUser)), RunAsGroup: new(int64(podUser)),
				SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
		},
	}
}

func restrictedContainer(name, image string, size corev1.ResourceList) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, ImagePullPolicy: corev1.PullIfNotPresent,
		Resources: corev1.ResourceRequirements{Requests: size.DeepCopy(), Limits: size.DeepCopy()},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true),
			Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	}
}

// nothing is explicit zeros. Left unset, a LimitRange would fill them in, and the pod would not fit on a full node.
func nothing() corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: resource.Quantity{}, corev1.ResourceMemory: resource.Quantity{}}
}

// addImages gives each image a running container, which keeps it from the kubelet's garbage collector.
func addImages(pod *corev1.PodSpec, cache ImageCache, refreshed bool) {
	install := restrictedContainer("install-idle", cache.IdleImage, nothing())
	install.Command = []string{"/forewarm-idle", "install", idlePath}
	install.VolumeMounts = []corev1.VolumeMount{{Name: idleVolume, MountPath: idleDir}}
	pod.InitContainers = []corev1.Container{install}
	pod.Volumes = []corev1.Volume{{Name: idleVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}

	for i, image := range cache.Images {
		if slices.Contains(cache.Images[:i], image) {
			continue
		}
		container := restrictedContainer(imageContainerName(image), image, nothing())
		container.Command = []string{idlePath}
		container.WorkingDir = "/" // the image's own may be closed to podUser
		container.VolumeMounts = []corev1.VolumeMount{{Name: idleVolume, MountPath: idleDir, ReadOnly: true}}
		// CUDA images ask NVIDIA's runtime for every GPU of the node.
		container.Env = []corev1.EnvVar{{Name: "NVIDIA_VISIBLE_DEVICES", Value: "void"}}
		if refreshed && cache.RefreshInterval > 0 && canMove(image) {
			container.ImagePullPolicy = corev1.PullAlways
		}
		pod.Containers = append(pod.Containers, container)
	}
}

func canMove(image string) bool { return !strings.Contains(image, "@") }

// imageContainerName identifies an image in a pod even after a webhook has pointed it at a mirror.
func imageContainerName(image string) string {
	sum := sha256.Sum256([]byte(image))
	return imageContainerPrefix + hex.EncodeToString(sum[:6])
}

func withinZones(nodes *corev1.NodeAffinity, zones []string) *corev1.Affinity {
	if nodes == nil && len(zones) == 0 {
		return nil
	}
	nodes = cmp.Or(nodes.DeepCopy(), &corev1.NodeAffinity{})
	if len(zones) > 0 {
		required := cmp.Or(nodes.RequiredDuringSchedulingIgnoredDuringExecution, &corev1.NodeSelector{})
		if len(required.NodeSelectorTerms) == 0 {
			required.NodeSelectorTerms = []corev1.NodeSelectorTerm{{}}
		}
		// Terms are alternatives, so each one needs the restriction.
		for i := range required.NodeSelectorTerms {
			term := &required.NodeSelectorTerms[i]
			term.MatchExpressions = append(term.MatchExpressions, hasLabel(corev1.LabelTopologyZone, zones...))
		}
		nodes.RequiredDuringSchedulingIgnoredDuringExecution = required
	}
	return &corev1.Affinity{NodeAffinity: nodes}
}

// gpuNodes stands in for selecting by resource, which a DaemonSet cannot do.
// Placeholders go without it: some of these labels appear only after a node has started.
func gpuNodes() *corev1.NodeAffinity {
	var selector corev1.NodeSelector
	for _, label := range []corev1.NodeSelectorRequirement{
		hasLabel("nvidia.com/gpu.present", "true"),
		hasLabel("feature.node.kubernetes.io/pci-10de.present", "true"),
		hasLabel("cloud.google.com/gke-accelerator"),
		hasLabel("k8s.amazonaws.com/accelerator"),
		hasLabel("karpenter.k8s.aws/instance-gpu-manufacturer", "nvidia"),
		hasLabel("eks.amazonaws.com/instance-gpu-manufacturer", "nvidia"),
		hasLabel("kubernetes.azure.com/accelerator", "nvidia"),
	} {
		selector.NodeSelectorTerms = append(selector.NodeSelectorTerms, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{label}})
	}
	return &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &selector}
}

func hasLabel(key string, values ...string) corev1.NodeSelectorRequirement {
	if len(values) == 0 {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpExists}
	}
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: slices.Clone(values)}
}
