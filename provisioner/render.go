package provisioner

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

const (
	// Cluster Autoscaler launches no node for a pod below -10.
	placeholderPriority = -9
	// A cache pod ranked below a workload with the hard affinity would stop that workload from preempting anything.
	imageCachePriority = 1_000_000

	kindDeployment  = "Deployment"
	kindDaemonSet   = "DaemonSet"
	kindPodTemplate = "PodTemplate"
	kindBuffer      = "CapacityBuffer"
	bufferGroup     = "autoscaling.x-k8s.io"
)

// bufferVersions are the versions of CapacityBuffer that can be written, best first.
var bufferVersions = []string{"v1beta1", "v1alpha1"}

// Objects are a pool's objects. Those that it does not need are nil.
type Objects struct {
	// PriorityClasses are shared by all pools.
	PriorityClasses []*schedulingv1.PriorityClass
	Deployment      *appsv1.Deployment
	PodTemplate     *corev1.PodTemplate
	// CapacityBuffer is in the newest known version. Apply writes the one that the cluster serves.
	CapacityBuffer *unstructured.Unstructured
	DaemonSet      *appsv1.DaemonSet
}

// List gives the objects in the order in which they are applied.
func (o Objects) List() []runtime.Object {
	var list []runtime.Object
	for _, class := range o.PriorityClasses {
		list = append(list, class)
	}
	if o.Deployment != nil {
		list = append(list, o.Deployment)
	}
	if o.PodTemplate != nil {
		list = append(list, o.PodTemplate)
	}
	if o.CapacityBuffer != nil {
		list = append(list, o.CapacityBuffer)
	}
	if o.DaemonSet != nil {
		list = append(list, o.DaemonSet)
	}
	return list
}

// Render gives the objects that hold count placeholders and the pool's images. They share no memory with spec.
func Render(owner Owner, spec Spec, count int) Objects {
	var objects Objects
	if !spec.DisablePlaceholders && spec.PriorityClassName == "" {
		objects.PriorityClasses = append(objects.PriorityClasses, renderClass(owner, PlaceholderClass, placeholderPriority,
			"Forewarm's placeholders, which give way to any other pod."))
	}
	if spec.usesDeployment() {
		objects.Deployment = renderDeployment(owner, spec, count)
	}
	return objects
}

func (o Owner) meta(name string) metav1.ObjectMeta {
	meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{LabelInstance: o.instance()}}
	if o.Reference != nil {
		meta.OwnerReferences = []metav1.OwnerReference{*o.Reference.DeepCopy()}
	}
	return meta
}

func (o Owner) poolMeta(spec Spec, name string) metav1.ObjectMeta {
	meta := o.meta(name)
	meta.Namespace = spec.Namespace
	meta.Labels[LabelPool] = spec.Name
	return meta
}

func renderClass(owner Owner, name string, value int32, description string) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{
		TypeMeta:         metav1.TypeMeta{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"},
		ObjectMeta:       owner.meta(name),
		Value:            value,
		PreemptionPolicy: new(corev1.PreemptNever),
		Description:      description,
	}
}

func renderDeployment(owner Owner, spec Spec, count int) *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apps/v1", Kind: kindDeployment},
		ObjectMeta: owner.poolMeta(spec, spec.placeholderName()),
		Spec: appsv1.DeploymentSpec{
			Replicas:             new(int32(count)),
			Selector:             &metav1.LabelSelector{MatchLabels: owner.podLabels(spec.Name, RolePlaceholder)},
			Template:             placeholderTemplate(owner, spec),
			RevisionHistoryLimit: new(int32(1)),
			// A surge would buy nodes, and Pending placeholders would stall any gentler rollout.
			Strategy: appsv1.DeploymentStrategy{
				Type: appsv1.RollingUpdateDeploymentStrategyType,
				RollingUpdate: &appsv1.RollingUpdateDeployment{
					MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromString("100%")),
				},
			},
		},
	}
}
