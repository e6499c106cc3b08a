package provisioner

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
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

func hasLabel(key string, values ...string) corev1.NodeSelectorRequirement {
	if len(values) == 0 {
		return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpExists}
	}
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: slices.Clone(values)}
}
