package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/provisioner"
)

// ownManager is the field manager of the daemon's writes.
const ownManager = "forewarm"

// deployerMarks are the labels and annotations by which a deployment tool claims an object.
var deployerMarks = []struct{ key, tool string }{
	{"argocd.argoproj.io/tracking-id", "Argo CD"},
	{"kustomize.toolkit.fluxcd.io/name", "Flux"},
	{"meta.helm.sh/release-name", "Helm"},
}

func (pc *poolCheck) checkOtherWriters(ctx context.Context) {
	objects := pc.objects
	objects.PriorityClasses = nil
	for _, object := range objects.List() {
		kind := object.GetObjectKind().GroupVersionKind()
		if kind.Group == bufferGroup {
			if kind.Version = pc.bufferVersion(ctx); kind.Version == "" {
				continue
			}
		}
		pc.checkObject(ctx, kind, object.(metav1.Object).GetName())
	}
	if pc.objects.Deployment != nil {
		pc.checkAutoscalers(ctx, pc.objects.Deployment.Name)
	}
}

// bufferVersion is empty, with a finding, if the cluster serves no CapacityBuffer that the daemon can write.
func (pc *poolCheck) bufferVersion(ctx context.Context) string {
	for _, version := range pc.versionsOf(bufferGroup) {
		var served metav1.APIResourceList
		if pc.unreadable("capacity-buffer", pc.Client.Discovery().RESTClient().Get().AbsPath("/apis", version.GroupVersion).Do(ctx).Into(&served)) {
			return ""
		}
		for _, found := range served.APIResources {
			if found.Name == "capacitybuffers" && found.Namespaced {
				return version.Version
			}
		}
	}
	pc.addProblem("capacity-buffer", condition.BackendNotInstalled.With("the cluster serves no namespaced CapacityBuffer"))
	return ""
}

func (pc *poolCheck) checkObject(ctx context.Context, kind schema.GroupVersionKind, name string) {
	resource, _ := meta.UnsafeGuessKindToResource(kind) // right for these four kinds
	live, err := pc.Dynamic.Resource(resource).Namespace(pc.pool.Spec.Namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || pc.unreadable("other-writer", err) {
		return
	}
	what := fmt.Sprintf("%s %s/%s", kind.Kind, live.GetNamespace(), name)
	instance, pool := live.GetLabels()[provisioner.LabelInstance], live.GetLabels()[provisioner.LabelPool]
	switch home := live.GetAnnotations()[provisioner.AnnotationHome]; {
	case instance == "":
		pc.addProblem("name-conflict", condition.NameConflict.With(what+" exists and is not Forewarm's, so the daemon leaves it alone"))
	case instance != pc.Instance:
		pc.add(Error, "name-conflict", fmt.Sprintf("%s belongs to instance %s, not %s", what, instance, pc.Instance),
			"rename the pool; if that is the installation you meant, pass --instance "+instance)
	case pool != "" && pool != pc.pool.Name:
		pc.addProblem("name-conflict", condition.NameConflict.With(fmt.Sprintf("%s is labelled for pool %s, so the daemon leaves it alone", what, pool)))
	case home != "" && home != pc.Namespace:
		pc.add(Error, "name-conflict", fmt.Sprintf("%s belongs to the daemon in namespace %q, not %q", what, home, pc.Namespace),
			"if that is the installation you meant, pass it as --namespace; to take the object over, stop that daemon and remove the annotation "+provisioner.AnnotationHome)
	default:
		pc.checkManagers(what, live)
	}
}

func (pc *poolCheck) checkManagers(what string, live *unstructured.Unstructured) {
	for _, mark := range deployerMarks {
		if live.GetLabels()[mark.key] != "" || live.GetAnnotations()[mark.key] != "" {
			pc.add(Warning, "other-writer", fmt.Sprintf("%s also manages %s, and may undo each change of count", mark.tool, what),
				"remove the object from what "+mark.tool+" deploys; the daemon creates it")
		}
	}
	for _, entry := range live.GetManagedFields() {
		var fields struct {
			Spec struct {
				Replicas *struct{} `json:"f:replicas"`
			} `json:"f:spec"`
		}
		if entry.Manager != ownManager && entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.Raw, &fields) == nil && fields.Spec.Replicas != nil {
			pc.add(Warning, "other-writer", fmt.Sprintf("%q has set the replicas of %s, and the daemon undoes that", entry.Manager, what),
				"stop it from scaling this object; change the count with forewarm hold, ensure or suspend")
		}
	}
}

func (pc *poolCheck) checkAutoscalers(ctx context.Context, deployment string) {
	list, err := pc.Client.AutoscalingV2().HorizontalPodAutoscalers(pc.pool.Spec.Namespace).List(ctx, metav1.ListOptions{})
	if pc.unreadable("other-writer", err) {
		return
	}
	for _, autoscaler := range list.Items {
		if target := autoscaler.Spec.ScaleTargetRef; !strings.EqualFold(target.Kind, "Deployment") || target.Name != deployment {
			continue
		}
		toDelete := "it"
		if owner := metav1.GetControllerOf(&autoscaler); owner != nil {
			toDelete = owner.Kind + " " + owner.Name + ", which makes it"
		}
		pc.add(Error, "other-writer", fmt.Sprintf("HorizontalPodAutoscaler %s/%s scales %s too, so the count would swing between the two", autoscaler.Namespace, autoscaler.Name, deployment),
			"delete "+toDelete+"; a trigger in the pool can take its place")
	}
}
