package provisioner

import (
	"cmp"
	"context"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// BackendDeployment holds capacity with a Deployment of placeholder pods.
const BackendDeployment Backend = "deployment"

type deploymentBackend struct{}

func (deploymentBackend) render(into *Objects, owner Owner, spec Spec, count int) {
	into.Deployment = renderDeployment(owner, spec, count).DeepCopy()
}

func (deploymentBackend) objects(spec Spec) []objectID {
	return []objectID{{kindDeployment, spec.Namespace, spec.placeholderName()}}
}

func (deploymentBackend) applyCount(ctx context.Context, v *view, target Target) error {
	count := v.countForNow(ctx, target.Count)
	err := v.writeCount(ctx, v.scope.deployments, renderDeployment(v.r.options.Owner, v.spec, count), target.Reason)
	if count == target.Count {
		v.history.shrink.waiting.Store(false)
	}
	return err
}

// applyUpkeep sets the deletion costs that a lower count is waiting for.
func (deploymentBackend) applyUpkeep(ctx context.Context, v *view, target Target) error {
	if v.history.shrink.waiting.Load() {
		pods, cost, _ := v.costsToSet(target.Count)
		_ = v.setCosts(ctx, pods, cost) // the count reports a failure
	}
	return nil
}

func (deploymentBackend) observe(v *view, status *Status) (map[string]int, []nodeTiming) {
	warmByZone := v.countPlaceholders(status)
	v.explainShortage(status, cmp.Or(v.main, &object{}).refusal)
	return warmByZone, v.placeholderTimings()
}

func renderDeployment(owner Owner, spec Spec, count int) *appsv1.Deployment {
	return &appsv1.Deployment{
		TypeMeta:   deploymentType,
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
