package provisioner

import (
	"cmp"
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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
)

const leftAlone = ", so left alone; delete that, or rename the pool"

// noReplicas is the count of a kind that has none, and of a buffer whose count was removed.
const noReplicas = -1

// A manifest is a whole API object.
type manifest interface {
	metav1.Object
	runtime.Object
}

// An object is what is kept of a Deployment, DaemonSet, PodTemplate or CapacityBuffer. Of a foreign one that is its name.
type object struct {
	metav1.ObjectMeta
	in   *collection
	pool string
	// foreign says why the object is not ours, and what to do about it. It is "" for one of ours.
	foreign string
	state   state

	// scaledBy is the field manager that set the replicas, unless that is Forewarm.
	scaledBy string
	// class is the priority class of its pods.
	class string
	// refusal is why a Deployment cannot create pods.
	refusal string
	// These four are a DaemonSet's.
	specHash     string
	nodes        int
	templateSeen bool // by its controller
	breakerOpen  bool

	buffer *BufferStatus
}

func (o *object) id() objectID { return objectID{o.in.Kind, o.Namespace, o.Name} }

// writable is false for an object that is missing, foreign or being deleted.
func (o *object) writable() bool { return o != nil && o.foreign == "" && o.DeletionTimestamp == nil }

// recreates reports whether a DaemonSet would give a deleted pod's successor this template. Its controller has to have seen it.
func (o *object) recreates(specHash string) bool {
	return o.writable() && o.templateSeen && o.specHash == specHash
}

func (o *object) isForeign() bool { return o != nil && o.foreign != "" }

// state is everything that Apply keeps in place, in a form that can be compared.
type state struct {
	shape
	patched
}

// A shape is changed by a whole update.
type shape struct {
	spec      string // a digest, without the replicas and the server's defaults
	pool      string
	trippedAt string
	owner     types.UID // Owner.Reference or Spec.OwnedBy, if it is recorded
}

// A whole update would drop the mark of a restart from the template, and so roll the pods. So these are patched.
type patched struct {
	homeRecorded bool
	replicas     int
}

// identity is the metadata that every item keeps.
func identity(object metav1.Object) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: object.GetName(), Namespace: object.GetNamespace(), UID: object.GetUID(), ResourceVersion: object.GetResourceVersion(),
		CreationTimestamp: object.GetCreationTimestamp(), DeletionTimestamp: object.GetDeletionTimestamp(),
	}
}

func (c *collection) trim(meta manifest) *object {
	trimmed := &object{ObjectMeta: identity(meta), in: c}
	if stem(trimmed.Name) == "" {
		return trimmed
	}
	trimmed.pool = poolOf(meta)
	if trimmed.foreign = c.owner.whyForeign(meta, trimmed.pool); trimmed.isForeign() {
		return trimmed
	}
	trimmed.state = c.owner.stateOf(meta)
	trimmed.scaledBy = otherWriter(meta)
	// An update has to carry over what others have added to these.
	trimmed.Labels, trimmed.Annotations = meta.GetLabels(), meta.GetAnnotations()
	trimmed.OwnerReferences, trimmed.Finalizers = meta.GetOwnerReferences(), meta.GetFinalizers()

	switch live := meta.(type) {
	case *appsv1.Deployment:
		trimmed.class = live.Spec.Template.Spec.PriorityClassName
		for _, condition := range live.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue && condition.Reason == "FailedCreate" {
				trimmed.refusal = condition.Message
			}
		}
	case *appsv1.DaemonSet:
		trimmed.class = live.Spec.Template.Spec.PriorityClassName
		trimmed.nodes = int(live.Status.DesiredNumberScheduled)
		trimmed.specHash = live.Spec.Template.Annotations[annotationSpecHash]
		trimmed.templateSeen = live.Status.ObservedGeneration >= live.Generation
		trimmed.breakerOpen = live.Spec.Template.Labels[LabelImagesReady] == ImagesReady
	case *unstructured.Unstructured:
		trimmed.buffer = bufferStatusOf(live)
	}
	return trimmed
}

// whyForeign says why an object with the pool's name is not ours, or nothing if it is.
func (o Owner) whyForeign(live metav1.Object, pool string) string {
	labelled, home := live.GetLabels()[LabelPool], live.GetAnnotations()[AnnotationHome]
	switch {
	case live.GetLabels()[LabelInstance] != o.instance():
		return "not labelled " + LabelInstance + "=" + o.instance() + leftAlone
	case pool == "":
		return "labelled for pool " + cmp.Or(labelled, "(none)") + leftAlone
	case o.Home != "" && home != "" && home != o.Home:
		return fmt.Sprintf("kept by the daemon in namespace %q, so left alone; to hand that over, stop that daemon and remove the annotation %s", home, AnnotationHome)
	}
	return ""
}

func (o Owner) stateOf(object manifest) state {
	s := state{
		shape{pool: object.GetLabels()[LabelPool], trippedAt: object.GetAnnotations()[annotationTrippedAt]},
		patched{replicas: noReplicas, homeRecorded: o.Home != "" && object.GetAnnotations()[AnnotationHome] == o.Home},
	}
	for _, reference := range object.GetOwnerReferences() {
		if ptr.Deref(reference.Controller, false) || s.owner == "" && o.Reference != nil && reference.UID == o.Reference.UID {
			s.owner = reference.UID
		}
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
