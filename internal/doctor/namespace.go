package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/advice"
	"github.com/forewarm/forewarm/provisioner"
)

// checkNamespace reports false if the pool's namespace is known to be missing.
func (e *exam) checkNamespace(ctx context.Context) bool {
	name := e.pool.Spec.Namespace
	_, err := e.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		e.add(Error, "namespace", "namespace "+name+" does not exist", "create it with: kubectl create namespace "+name)
		return false
	}
	e.unreadable("namespace", err)
	return true
}

func (e *exam) checkPullSecrets(ctx context.Context) {
	namespace := e.pool.Spec.Namespace
	for _, ref := range e.pool.Spec.ImagePullSecrets {
		secret, err := e.Client.CoreV1().Secrets(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			fix := "create it there, or set the pool's namespace to the one that has it; Secrets are never copied"
			if e.followed != nil && e.followed.Namespace != namespace {
				fix = "set the pool's namespace to " + e.followed.Namespace + ", beside the workload, or create the Secret in " + namespace
			}
			e.add(Error, "pull-secret", fmt.Sprintf("pull secret %s does not exist in namespace %s", ref.Name, namespace), fix)
		case e.unreadable("pull-secret", err):
		case secret.Type != corev1.SecretTypeDockerConfigJson && secret.Type != corev1.SecretTypeDockercfg:
			e.add(Error, "pull-secret", fmt.Sprintf("Secret %s/%s is of type %s, not a registry credential", namespace, ref.Name, secret.Type),
				"make it anew with: kubectl create secret docker-registry")
		}
	}
}

// checkAdmission asks the API server, in a dry run, whether it would accept the pool's pods.
// That covers LimitRanges, Pod Security, policies and a missing ServiceAccount.
func (e *exam) checkAdmission(ctx context.Context) {
	if template := e.placeholder(); template != nil {
		e.tryPod(ctx, "a placeholder", provisioner.ConditionShort, template.DeepCopy())
	}
	if e.objects.DaemonSet != nil {
		e.tryPod(ctx, "an image-cache pod", provisioner.ConditionImageCacheDegraded, e.objects.DaemonSet.Spec.Template.DeepCopy())
	}
	if e.objects.Warmup != nil {
		e.tryPod(ctx, "a warm-up pod", provisioner.ConditionImageCacheDegraded, e.objects.Warmup.Spec.Template.DeepCopy())
	}
}

// admitTolerations gives the templates the tolerations that admission adds to a placeholder, as it does for a GPU on GKE and EKS.
// The daemon passes those on to the cache.
func (e *exam) admitTolerations(ctx context.Context) {
	template := e.placeholder()
	if template == nil || !e.pool.Spec.Backend.RunsPods() {
		return
	}
	admitted, err := e.dryRun(ctx, template.DeepCopy())
	if err != nil {
		return // checkAdmission reports it
	}
	template.Spec.Tolerations = admitted.Spec.Tolerations
	for _, set := range e.cacheSets() {
		set.Spec.Template.Spec.Tolerations = slices.Concat(set.Spec.Template.Spec.Tolerations, admitted.Spec.Tolerations)
	}
}

func (e *exam) dryRun(ctx context.Context, template *corev1.PodTemplateSpec) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	pod.Name = "forewarm-doctor"
	// The daemon creates its classes when it first runs, and checkPriority reports any other that is missing.
	classes, _ := e.classes()
	if !slices.ContainsFunc(classes, func(class schedulingv1.PriorityClass) bool { return class.Name == pod.Spec.PriorityClassName }) {
		pod.Spec.PriorityClassName = ""
	}
	return e.Client.CoreV1().Pods(e.pool.Spec.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}

func (e *exam) tryPod(ctx context.Context, what, condition string, template *corev1.PodTemplateSpec) {
	_, err := e.dryRun(ctx, template)
	refused := apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
	switch {
	case err == nil || strings.Contains(err.Error(), "exceeded quota"):
		// The pool's own placeholders may be what fills a quota; checkQuotas allows for that.
	case !refused || strings.Contains(err.Error(), `cannot create resource "pods"`):
		e.unreadable("admission", err)
	default:
		refusal := advice.WithSetting(err.Error(), condition == provisioner.ConditionShort)
		e.foresee("admission", fmt.Sprintf("namespace %s would refuse %s: %s", e.pool.Spec.Namespace, what, refusal), condition, "Admission")
	}
}
