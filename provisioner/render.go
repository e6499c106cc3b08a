package provisioner

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

const (
	kindDeployment = "Deployment"
	kindDaemonSet  = "DaemonSet"
)

var (
	deploymentType  = metav1.TypeMeta{APIVersion: "apps/v1", Kind: kindDeployment}
	daemonSetType   = metav1.TypeMeta{APIVersion: "apps/v1", Kind: kindDaemonSet}
	podTemplateType = metav1.TypeMeta{APIVersion: "v1", Kind: kindPodTemplate}
)

// Objects are a pool's objects. Those that it does not need are nil.
type Objects struct {
	// PriorityClasses are shared by all pools.
	PriorityClasses []*schedulingv1.PriorityClass
	Deployment      *appsv1.Deployment
	// PerNode holds the placeholders of the perNode backend.
	PerNode     *appsv1.DaemonSet
	PodTemplate *corev1.PodTemplate
	// CapacityBuffer is in the newest known version. Apply writes the one that the cluster serves.
	CapacityBuffer *unstructured.Unstructured
	DaemonSet      *appsv1.DaemonSet
	// Warmup runs the warm-up steps.
	Warmup *appsv1.DaemonSet
}

// List gives the objects in the order in which they are applied.
func (o Objects) List() []runtime.Object {
	var list []runtime.Object
	for _, class := range o.PriorityClasses {
		list = append(list, class)
	}
	list = append(list, o.Deployment, o.PerNode, o.PodTemplate, o.CapacityBuffer, o.DaemonSet, o.Warmup)
	return slices.DeleteFunc(list, func(object runtime.Object) bool { return reflect.ValueOf(object).IsNil() })
}

// Placeholder is the template of the pool's placeholders. It is nil for a pool that has none, or that counts whole nodes.
func (o Objects) Placeholder() *corev1.PodTemplateSpec {
	switch {
	case o.Deployment != nil:
		return &o.Deployment.Spec.Template
	case o.PerNode != nil:
		return &o.PerNode.Spec.Template
	case o.PodTemplate != nil:
		return &o.PodTemplate.Template
	}
	return nil
}

// Render gives the objects that hold count placeholders and the pool's images. They share no memory with spec.
func Render(owner Owner, spec Spec, count int) Objects {
	var objects Objects
	if spec.usesPlaceholderClass() {
		objects.PriorityClasses = append(objects.PriorityClasses, placeholderClass(owner))
	}
	if b := spec.backend(); b != nil {
		b.render(&objects, owner, spec, count)
	}
	if spec.UsesDaemonSet() {
		if spec.Cache.PriorityClassName == "" {
			objects.PriorityClasses = append(objects.PriorityClasses, imageCacheClass(owner))
		}
		objects.DaemonSet = renderCache(owner, spec).DeepCopy()
	}
	if spec.warmsUp() {
		objects.Warmup = renderWarmup(owner, spec).DeepCopy()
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
	// A policy may want a label on every workload. Argo CD and Helm would take these two to mean that the object is theirs.
	for key, value := range spec.PodLabels {
		if key != "app.kubernetes.io/instance" && key != "app.kubernetes.io/managed-by" {
			meta.Labels[key] = value
		}
	}
	meta.Labels[LabelInstance], meta.Labels[LabelPool] = o.instance(), spec.Name
	if spec.OwnedBy != nil {
		meta.OwnerReferences = []metav1.OwnerReference{*spec.OwnedBy.DeepCopy()}
		meta.OwnerReferences[0].Controller = new(true)
	}
	if o.Home != "" {
		meta.Annotations = map[string]string{AnnotationHome: o.Home}
	}
	return meta
}

func renderCache(owner Owner, spec Spec) *appsv1.DaemonSet {
	cache := renderOnDelete(owner, spec, spec.cacheName(), cacheTemplate(owner, spec))
	cache.Spec.Template.Labels[LabelImagesReady] = readyLabel(spec.Cache.BreakerOpen)
	return cache
}

func renderWarmup(owner Owner, spec Spec) *appsv1.DaemonSet {
	return renderOnDelete(owner, spec, spec.warmupName(), warmupTemplate(owner, spec))
}

// renderOnDelete gives a DaemonSet whose pods the Reconciler replaces, going by the hash of their template.
func renderOnDelete(owner Owner, spec Spec, name string, template corev1.PodTemplateSpec) *appsv1.DaemonSet {
	template.Annotations[annotationSpecHash] = digest(&template)
	// The built-in rollout restarts every pod when the breaker moves, and stalls on a bad image.
	return renderDaemonSet(owner, spec, name, template, appsv1.DaemonSetUpdateStrategy{Type: appsv1.OnDeleteDaemonSetStrategyType})
}

func renderDaemonSet(owner Owner, spec Spec, name string, template corev1.PodTemplateSpec, strategy appsv1.DaemonSetUpdateStrategy) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		TypeMeta:   daemonSetType,
		ObjectMeta: owner.poolMeta(spec, name),
		Spec: appsv1.DaemonSetSpec{
			Selector:             &metav1.LabelSelector{MatchLabels: owner.podLabels(spec.Name, template.Labels[LabelRole])},
			Template:             template,
			RevisionHistoryLimit: new(int32(1)),
			UpdateStrategy:       strategy,
		},
	}
}

// Affinity gives a workload, in any namespace, a preference for nodes that hold the pool's images, or with hard a need for them.
// Karpenter launches no node for a pod with the hard form, so the caller has to ask for placeholders while one waits.
func Affinity(owner Owner, spec Spec, hard bool) *corev1.Affinity {
	labels := owner.podLabels(spec.Name, RoleImageCache)
	labels[LabelImagesReady] = ImagesReady
	term := corev1.PodAffinityTerm{
		LabelSelector: &metav1.LabelSelector{MatchLabels: labels},
		Namespaces:    []string{spec.Namespace},
		TopologyKey:   corev1.LabelHostname,
	}
	affinity := &corev1.PodAffinity{}
	if hard {
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = []corev1.PodAffinityTerm{term}
	} else {
		affinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}}
	}
	return &corev1.Affinity{PodAffinity: affinity}
}
