package provisioner

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
)

const leftAlone = ", so left alone; delete that, or rename the pool"

// A manifest is a whole API object.
type manifest interface {
	metav1.Object
	runtime.Object
}

// An object is what is kept of a Deployment, DaemonSet, PodTemplate or CapacityBuffer. A foreign object is one that is not this
// installation's, and only its name is kept.
type object struct {
	metav1.ObjectMeta
	in   *collection
	pool string
	// foreign says why the object is not ours, and what to do about it. It is "" for one of ours.
	foreign string
	// otherHome is set if a daemon in another namespace keeps it.
	otherHome bool
	state     state

	// scaledBy is the field manager that set the replicas, unless that is Forewarm.
	scaledBy string
	// template is the shape of its placeholders, and nil if it has none.
	template *fit.Pod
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

func (c *collection) trim(meta manifest) *object {
	trimmed := &object{ObjectMeta: cluster.Identity(meta), in: c}
	if stem(trimmed.Name) == "" {
		return trimmed
	}
	if trimmed.pool, trimmed.foreign = c.owner.keeperOf(meta, c.Kind); trimmed.isForeign() {
		trimmed.otherHome = c.owner.isOtherHome(meta)
		return trimmed
	}
	trimmed.state = c.owner.stateOf(meta)
	trimmed.scaledBy = otherWriter(meta)
	// An update has to carry over what others have added to these.
	trimmed.Labels, trimmed.Annotations = meta.GetLabels(), meta.GetAnnotations()
	trimmed.OwnerReferences, trimmed.Finalizers = meta.GetOwnerReferences(), meta.GetFinalizers()

	switch live := meta.(type) {
	case *corev1.PodTemplate:
		trimmed.template = shapeOf(live.Namespace, live.Template)
	case *appsv1.Deployment:
		trimmed.template = shapeOf(live.Namespace, live.Spec.Template)
		trimmed.class = live.Spec.Template.Spec.PriorityClassName
		for _, condition := range live.Status.Conditions {
			if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue && condition.Reason == "FailedCreate" {
				trimmed.refusal = condition.Message
			}
		}
	case *appsv1.DaemonSet:
		trimmed.template = shapeOf(live.Namespace, live.Spec.Template)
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

// shapeOf is nil unless the template is a placeholder's. It has the tolerations that admission gives a pod which asks for a device.
func shapeOf(namespace string, template corev1.PodTemplateSpec) *fit.Pod {
	if template.Labels[LabelRole] != RolePlaceholder {
		return nil
	}
	spec := template.Spec
	spec.Tolerations = withTolerations(spec.Tolerations, Spec{Requests: fit.Requests(spec)}.deviceTolerations())
	shape := fit.PodOf(spec)
	shape.OnePerNode = spec.Affinity != nil && spec.Affinity.PodAntiAffinity != nil
	return &shape
}

func (o Owner) isOtherHome(live metav1.Object) bool {
	home := live.GetAnnotations()[AnnotationHome]
	return o.Home != "" && home != "" && home != o.Home
}

// keeperOf names the pool that an object is of, or else says why it is not this installation's.
func (o Owner) keeperOf(live metav1.Object, kind string) (pool, foreign string) {
	labelled := o.withLostLabels(live)
	pool = poolOf(labelled, kind)
	return pool, o.whyForeign(labelled, pool)
}

// withLostLabels gives the labels that an object of this home was made with, so that no edit of them takes it out of a budget's reach.
// A selector cannot be edited. A kind with none is ours while it has no other installation's label.
func (o Owner) withLostLabels(live metav1.Object) metav1.Object {
	if o.Home == "" || live.GetAnnotations()[AnnotationHome] != o.Home {
		return live
	}
	labels := map[string]string{LabelInstance: o.instance()}
	maps.Copy(labels, live.GetLabels())
	switch live := live.(type) {
	case *appsv1.Deployment:
		labels = live.Spec.Selector.MatchLabels
	case *appsv1.DaemonSet:
		labels = live.Spec.Selector.MatchLabels
	case *unstructured.Unstructured:
		if selected, found, _ := unstructured.NestedStringMap(live.Object, "spec", "selector", "matchLabels"); found {
			labels = selected
		}
	}
	return &metav1.ObjectMeta{Name: live.GetName(), Labels: labels, Annotations: live.GetAnnotations()}
}

// whyForeign says why an object with the pool's name is not ours, or nothing if it is.
func (o Owner) whyForeign(live metav1.Object, pool string) string {
	labelled, home := live.GetLabels()[LabelPool], live.GetAnnotations()[AnnotationHome]
	switch {
	case live.GetLabels()[LabelInstance] != o.instance():
		return "not labelled " + LabelInstance + "=" + o.instance() + leftAlone
	case pool == "":
		return "labelled for pool " + cmp.Or(labelled, "(none)") + leftAlone
	case o.isOtherHome(live):
		return fmt.Sprintf("kept by the daemon in namespace %q, so left alone; to hand that over, stop that daemon and remove the annotation %s", home, AnnotationHome)
	}
	return ""
}

// ofOtherPool says why an object that is labelled for one pool is not another's, or is "" if the two are the same.
func ofOtherPool(labelled, pool string) string {
	if labelled == pool {
		return ""
	}
	return "labelled for pool " + labelled + leftAlone
}

// resetWindow is longer than the ten minutes that Flux commonly waits between two runs.
const resetWindow = 15 * time.Minute

// A reset is another writer's change of the replicas.
type reset struct {
	by string
	at time.Time // zero until a Status has seen it
}

// replicaManagers names the field managers that own spec.replicas.
func replicaManagers(live metav1.Object) (managers []string) {
	for _, entry := range live.GetManagedFields() {
		// Other kinds of entry are large, so they are searched and not parsed. The status has replicas of its own.
		if entry.Subresource != "status" && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(`"f:replicas"`)) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// otherWriter is "" if Forewarm set the replicas. Whoever changes a field becomes its only manager.
func otherWriter(live metav1.Object) string {
	managers := replicaManagers(live)
	if slices.Contains(managers, fieldManager) {
		return ""
	}
	return strings.Join(managers, " and ")
}

func (r *Reconciler) noteReset(pool, by string) {
	if h := r.historyOf(pool); h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.resets = [2]reset{h.resets[1], {by: by}}
	}
}

// reportOtherWriter lets a single edit pass.
func (v *view) reportOtherWriter(status *Status) {
	v.history.mu.Lock()
	defer v.history.mu.Unlock()
	resets := &v.history.resets
	for i := range resets {
		if resets[i].by != "" && resets[i].at.IsZero() {
			resets[i].at = v.now
		}
	}
	if resets[0].by != "" && resets[1].at.Sub(resets[0].at) <= resetWindow && !v.reached(resets[1].at.Add(resetWindow)) {
		status.raise(condition.OtherWriter, fmt.Sprintf(
			"%q keeps changing the pool's replicas, last at %s, and Forewarm keeps putting them back", resets[1].by, resets[1].at.UTC().Format(time.TimeOnly+" MST")))
	}
}
