package provisioner

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// noReplicas is the count of a kind that has none, and of a buffer whose count was removed.
const noReplicas = -1

// A manifest is a whole API object.
type manifest interface {
	metav1.Object
	runtime.Object
}

// An object is what is kept of a Deployment, DaemonSet, PodTemplate or CapacityBuffer. Of a stranger that is its name.
type object struct {
	metav1.ObjectMeta
	pool  string
	owned bool
	// foreign says why a stranger is one, and what to do about it.
	foreign string
	state   state

	// refusal is why a Deployment cannot create pods.
	refusal *appsv1.DeploymentCondition
	// These four are a DaemonSet's.
	specHash     string
	nodes        int
	templateSeen bool // by its controller
	bornReady    bool

	buffer *BufferStatus
}

func (o *object) group() string { return o.pool }

// state is everything that Apply keeps in place, in a form that can be compared.
type state struct {
	spec          string // a digest, without the replicas and the server's defaults
	pool          string
	trippedAt     string
	ownerRecorded bool
	// These two are patched. A whole update would drop the mark of a restart from the template, and so roll the pods.
	homeRecorded bool
	replicas     int
}

// shape leaves out what is patched.
func (s state) shape() state {
	s.homeRecorded, s.replicas = false, 0
	return s
}

func (s state) samePatch(other state) bool {
	return s.replicas == other.replicas && s.homeRecorded == other.homeRecorded
}

func (s state) withReplicas(replicas int) state {
	s.replicas = replicas
	return s
}

func (o Owner) trimObject(live runtime.Object) *object {
	meta := live.(manifest)
	suffix := ""
	if _, ok := live.(*appsv1.DaemonSet); ok {
		suffix = cacheSuffix
	}
	trimmed := &object{ObjectMeta: identity(meta), pool: poolNamed(meta.GetName(), suffix)}
	if trimmed.pool == "" {
		return trimmed
	}
	trimmed.foreign = o.disown(meta, trimmed.pool)
	if trimmed.owned = trimmed.foreign == ""; !trimmed.owned {
		return trimmed
	}
	trimmed.state = o.stateOf(meta)
	// An update has to carry over what others have added to these.
	trimmed.Labels, trimmed.Annotations = meta.GetLabels(), meta.GetAnnotations()
	trimmed.OwnerReferences, trimmed.Finalizers = meta.GetOwnerReferences(), meta.GetFinalizers()

	switch live := live.(type) {
	case *appsv1.Deployment:
		for _, condition := range live.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue && condition.Reason == "FailedCreate" {
				trimmed.refusal = &condition
			}
		}
	case *appsv1.DaemonSet:
		trimmed.nodes = int(live.Status.DesiredNumberScheduled)
		trimmed.specHash = live.Spec.Template.Annotations[annotationSpecHash]
		trimmed.templateSeen = live.Status.ObservedGeneration >= live.Generation
		trimmed.bornReady = live.Spec.Template.Labels[LabelImagesReady] == ImagesReady
	case *unstructured.Unstructured:
		trimmed.buffer = bufferStatusOf(live)
	}
	return trimmed
}

// disown says why an object with the pool's name is not ours, or nothing if it is.
func (o Owner) disown(live metav1.Object, pool string) string {
	const remedy = ", so left alone; delete that, or rename the pool"
	labelled, home := live.GetLabels()[LabelPool], live.GetAnnotations()[AnnotationHome]
	switch {
	case live.GetLabels()[LabelInstance] != o.instance():
		return "not labelled " + LabelInstance + "=" + o.instance() + remedy
	case labelled != "" && labelled != pool:
		return "labelled for pool " + labelled + remedy
	case o.Home != "" && home != "" && home != o.Home:
		return fmt.Sprintf("kept by the daemon in namespace %q, so left alone; to hand that over, stop that daemon and remove the annotation %s", home, AnnotationHome)
	}
	return ""
}

func (o Owner) stateOf(object manifest) state {
	s := state{
		pool: object.GetLabels()[LabelPool], trippedAt: object.GetAnnotations()[annotationTrippedAt], replicas: noReplicas,
		homeRecorded: o.Home != "" && object.GetAnnotations()[AnnotationHome] == o.Home,
		ownerRecorded: o.Reference != nil && slices.ContainsFunc(object.GetOwnerReferences(), func(reference metav1.OwnerReference) bool {
			return reference.UID == o.Reference.UID
		}),
	}
	switch object := object.(type) {
	case *appsv1.Deployment:
		spec := object.Spec
		if spec.Replicas != nil {
			s.replicas = int(*spec.Replicas)
		}
		spec.Replicas, spec.ProgressDeadlineSeconds, spec.Template = nil, nil, withoutDefaults(spec.Template)
		s.spec = digest(&spec)
	case *appsv1.DaemonSet:
		spec := object.Spec
		spec.Template = withoutDefaults(spec.Template)
		s.spec = digest(&spec)
	case *corev1.PodTemplate:
		s.spec = digest(new(withoutDefaults(object.Template)))
	case *unstructured.Unstructured:
		spec, _, _ := unstructured.NestedMap(object.Object, "spec")
		if replicas, ok := spec["replicas"].(int64); ok {
			s.replicas = int(replicas)
		}
		delete(spec, "replicas")
		if spec["provisioningStrategy"] == defaultStrategy {
			delete(spec, "provisioningStrategy")
		}
		encoded, _ := json.Marshal(spec) // it came from JSON
		s.spec = string(encoded)
	}
	return s
}

// withoutDefaults clears what the API server fills in, and the mark of `kubectl rollout restart`. It leaves its argument as it is.
func withoutDefaults(template corev1.PodTemplateSpec) corev1.PodTemplateSpec {
	template.Annotations = maps.Clone(template.Annotations)
	delete(template.Annotations, "kubectl.kubernetes.io/restartedAt")
	pod := &template.Spec
	pod.DeprecatedServiceAccount = ""
	clearIf(&pod.RestartPolicy, corev1.RestartPolicyAlways)
	clearIf(&pod.DNSPolicy, corev1.DNSClusterFirst)
	clearIf(&pod.SchedulerName, corev1.DefaultSchedulerName)
	pod.InitContainers, pod.Containers = slices.Clone(pod.InitContainers), slices.Clone(pod.Containers)
	for _, containers := range [][]corev1.Container{pod.InitContainers, pod.Containers} {
		for i := range containers {
			clearIf(&containers[i].TerminationMessagePath, corev1.TerminationMessagePathDefault)
			clearIf(&containers[i].TerminationMessagePolicy, corev1.TerminationMessageReadFile)
		}
	}
	return template
}

func clearIf[T ~string](field *T, value T) {
	if *field == value {
		*field = ""
	}
}

// digest hashes the protobuf encoding, which sorts maps and is far cheaper than JSON.
func digest(message interface{ Marshal() ([]byte, error) }) string {
	encoded, _ := message.Marshal() // the generated encoders of these types cannot fail
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}
