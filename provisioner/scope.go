package provisioner

import (
	"context"
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
)

// A scope is the watchers of one namespace, or of all.
type scope struct {
	namespace   string
	deployments *collection
	daemonSets  *collection
	pods        podSet
}

func (r *Reconciler) newScope(namespace string) *scope {
	client := r.options.Client
	s := &scope{namespace: namespace}
	s.deployments = newCollection(r, namespace,
		&appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: kindDeployment}},
		func(namespace string) resourceClient[*appsv1.Deployment, *appsv1.DeploymentList] {
			return client.AppsV1().Deployments(namespace)
		}, r.healthChanged)
	s.daemonSets = newCollection(r, namespace,
		&appsv1.DaemonSet{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: kindDaemonSet}},
		func(namespace string) resourceClient[*appsv1.DaemonSet, *appsv1.DaemonSetList] {
			return client.AppsV1().DaemonSets(namespace)
		}, r.healthChanged)
	s.pods = podSet{client: client, watcher: newWatcher(client.CoreV1().Pods(namespace), watchOptions[*pod]{
		what: "pods", example: &corev1.Pod{}, clientset: client, trim: trimPod,
		labels:   LabelInstance + "=" + r.options.Owner.instance() + "," + LabelRole + " in (" + RolePlaceholder + "," + RoleImageCache + ")",
		indexers: cache.Indexers{nodeIndex: indexBy(func(p *pod) string { return p.node })},
		changed:  r.podChanged, healthChanged: r.healthChanged,
	})}
	return s
}

func (r *Reconciler) startScope(ctx context.Context, s *scope) {
	go s.deployments.run(ctx)
	go s.daemonSets.run(ctx)
	go s.pods.run(ctx)
}

func (s *scope) collections() []*collection {
	all := []*collection{s.deployments, s.daemonSets}
	return all
}

func (s *scope) hasLoaded() bool {
	return s.deployments.hasLoaded() && s.daemonSets.hasLoaded() && s.pods.hasLoaded()
}

func (s *scope) health() error {
	return firstFailure(s.deployments.health(), s.daemonSets.health(), s.pods.health())
}

// firstFailure prefers an error with a cause to errLoading.
func firstFailure(errs ...error) error {
	var loading error
	for _, err := range errs {
		if errors.Is(err, errLoading) {
			loading = err
		} else if err != nil {
			return err
		}
	}
	return loading
}
