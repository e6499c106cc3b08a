package provisioner

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/fit"
)

// systemLabels are those by which a pool can choose an operating system.
var systemLabels = []string{corev1.LabelOSStable, "beta.kubernetes.io/os", corev1.LabelWindowsBuild}

// SelectsWindows reports whether the pool's nodeSelector or nodeAffinity admits only Windows nodes.
func (s Spec) SelectsWindows() bool {
	onlyWindows := func(r corev1.NodeSelectorRequirement) bool {
		switch {
		case r.Key == corev1.LabelWindowsBuild:
			return r.Operator == corev1.NodeSelectorOpIn || r.Operator == corev1.NodeSelectorOpExists
		case !slices.Contains(systemLabels, r.Key):
			return false
		case r.Operator == corev1.NodeSelectorOpNotIn:
			return slices.Contains(r.Values, "linux")
		}
		return r.Operator == corev1.NodeSelectorOpIn && slices.Equal(r.Values, []string{"windows"})
	}
	return !slices.ContainsFunc(s.alternatives(), func(all []corev1.NodeSelectorRequirement) bool { return !slices.ContainsFunc(all, onlyWindows) })
}

// alternatives gives the sets of requirements of which a node has to meet one. There is at least one.
func (s Spec) alternatives() (sets [][]corev1.NodeSelectorRequirement) {
	var shared []corev1.NodeSelectorRequirement
	for key, value := range s.NodeSelector {
		shared = append(shared, hasLabel(key, value))
	}
	for _, term := range fit.RequiredTerms(s.NodeAffinity) {
		sets = append(sets, slices.Concat(shared, term.MatchExpressions))
	}
	if sets == nil {
		sets = append(sets, shared)
	}
	return sets
}

// placeholderPlacement has the fields that decide a placeholder's node. It is Linux unless the pool chooses a system.
func (s Spec) placeholderPlacement() corev1.PodSpec {
	pod := corev1.PodSpec{NodeSelector: map[string]string{}, Affinity: withinZones(s.NodeAffinity, s.Zones), Tolerations: s.Tolerations}
	if !slices.ContainsFunc(slices.Concat(s.alternatives()...), func(r corev1.NodeSelectorRequirement) bool { return slices.Contains(systemLabels, r.Key) }) {
		pod.NodeSelector[corev1.LabelOSStable] = "linux"
	}
	maps.Copy(pod.NodeSelector, s.NodeSelector)
	if s.usesFreeRoom() { // no pod is admitted, so nothing else would add them
		pod.Tolerations = withTolerations(pod.Tolerations, s.deviceTolerations())
	}
	if machines := notVirtual(pod.Tolerations); machines != nil {
		pod.Affinity = narrowed(cmp.Or(pod.Affinity, &corev1.Affinity{}).NodeAffinity, corev1.NodeSelectorTerm{MatchExpressions: machines})
	}
	return pod
}

// notVirtual rules out the kinds of virtual node whose taint would not keep such a pod off.
func notVirtual(tolerations []corev1.Toleration) (requirements []corev1.NodeSelectorRequirement) {
	for _, kind := range cluster.VirtualKinds {
		if slices.ContainsFunc(tolerations, func(t corev1.Toleration) bool { return t.Key == "" || t.Key == kind.Taint }) {
			requirements = append(requirements, corev1.NodeSelectorRequirement{Key: kind.Label, Operator: corev1.NodeSelectorOpNotIn, Values: []string{kind.Value}})
		}
	}
	return requirements
}

// cachePlacement has the fields that decide the nodes of cache pods and warm-up pods.
func (s Spec) cachePlacement() corev1.PodSpec {
	nodes := s.NodeAffinity
	if gpus := s.Requests["nvidia.com/gpu"]; !gpus.IsZero() && nodes == nil && !s.selectsBeyondSystem() {
		nodes = gpuNodes()
	}
	return corev1.PodSpec{
		NodeSelector: labels.Merge(labels.Set{corev1.LabelOSStable: "linux"}, s.NodeSelector), Affinity: withinZones(nodes, s.Zones),
		Tolerations: withTolerations(s.Tolerations, s.deviceTolerations()),
	}
}

func (s Spec) selectsBeyondSystem() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(s.NodeSelector)), func(key string) bool { return !slices.Contains(systemLabels, key) })
}

// deviceTolerations are what the ExtendedResourceToleration plugin of GKE and EKS gives a pod with the pool's requests.
func (s Spec) deviceTolerations() (tolerations []corev1.Toleration) {
	for _, name := range slices.Sorted(maps.Keys(s.Requests)) {
		if fit.IsExtended(name) {
			tolerations = append(tolerations, corev1.Toleration{Key: string(name), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	return tolerations
}

// withTolerations adds those that are not there yet. Neither that, nor appending to its answer, changes have.
func withTolerations(have, more []corev1.Toleration) []corev1.Toleration {
	have = slices.Clip(have)
	for _, toleration := range more {
		if !slices.ContainsFunc(have, func(has corev1.Toleration) bool { return has.MatchToleration(&toleration) }) {
			have = append(have, toleration)
		}
	}
	return have
}

func withinZones(nodes *corev1.NodeAffinity, zones []string) *corev1.Affinity {
	switch {
	case len(zones) > 0:
		return narrowed(nodes, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{hasLabel(corev1.LabelTopologyZone, zones...)}})
	case nodes != nil:
		return &corev1.Affinity{NodeAffinity: nodes.DeepCopy()}
	}
	return nil
}

// narrowed gives a copy of nodes that also requires all that is in by.
func narrowed(nodes *corev1.NodeAffinity, by corev1.NodeSelectorTerm) *corev1.Affinity {
	nodes = cmp.Or(nodes.DeepCopy(), &corev1.NodeAffinity{})
	terms := fit.RequiredTerms(nodes)
	if len(terms) == 0 {
		terms = []corev1.NodeSelectorTerm{{}}
	}
	// Terms are alternatives, so each one needs the restriction.
	for i := range terms {
		own := by.DeepCopy()
		terms[i].MatchExpressions = append(terms[i].MatchExpressions, own.MatchExpressions...)
		terms[i].MatchFields = append(terms[i].MatchFields, own.MatchFields...)
	}
	nodes.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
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
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: values}
}

// volumeZones is nil unless the pool's pods have volumes, and the pool leaves the spread to Forewarm.
func (s Spec) volumeZones() []string {
	if s.Sample == nil || !s.Sample.Volumes || s.TopologySpreadConstraints != nil {
		return nil
	}
	return s.Sample.Zones
}

func spreadConstraints(spec Spec, siblings *metav1.LabelSelector) (constraints []corev1.TopologySpreadConstraint) {
	written := spec.TopologySpreadConstraints
	if written == nil {
		// A hard spread strands placeholders when one zone is full. That is right only for pods that cannot change their zone.
		written = []corev1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: corev1.LabelTopologyZone, WhenUnsatisfiable: corev1.ScheduleAnyway}}
		if spec.volumeZones() != nil {
			written[0].WhenUnsatisfiable, written[0].NodeTaintsPolicy = corev1.DoNotSchedule, new(corev1.NodeInclusionPolicyHonor)
		}
	}
	for _, constraint := range written {
		constraint.LabelSelector = cmp.Or(constraint.LabelSelector, siblings)
		constraints = append(constraints, constraint)
	}
	return constraints
}

// avoids keeps a placeholder off the nodes that the sample pod could not share.
func (s Spec) avoids(owner Owner) (terms []corev1.PodAffinityTerm) {
	for _, kind := range []struct {
		role    string
		avoided bool
	}{{RolePlaceholder, s.OnePerNode}, {RoleMarker, s.usesMarkers()}} {
		if kind.avoided {
			terms = append(terms, corev1.PodAffinityTerm{LabelSelector: &metav1.LabelSelector{MatchLabels: owner.podLabels(s.Name, kind.role)}, TopologyKey: corev1.LabelHostname})
		}
	}
	if s.Sample != nil && s.usesFreeRoom() { // no scheduler sees such a placeholder, so it repels no pod
		terms = append(terms, s.Sample.Avoids...)
	}
	return terms
}
