package provisioner

import (
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
)

// A scope is the watchers of one namespace, or of all.
type scope struct {
	namespace   string
	backends    []backend
	deployments *collection
	daemonSets  *collection
	pods        *cluster.Pods
	quotas      *watch.Cache[*corev1.ResourceQuota]
}

func (r *Reconciler) newScope(namespace string) *scope {
	client := r.options.Client
	s := &scope{namespace: namespace, backends: r.backends, pods: r.cluster.Pods}
	s.deployments = newCollection(r, namespace,
		&appsv1.Deployment{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: kindDeployment}},
		func(namespace string) resourceClient[*appsv1.Deployment, *appsv1.DeploymentList] {
			return client.AppsV1().Deployments(namespace)
		}, r.wakeAll)
	s.daemonSets = newCollection(r, namespace,
		&appsv1.DaemonSet{TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: kindDaemonSet}},
		func(namespace string) resourceClient[*appsv1.DaemonSet, *appsv1.DaemonSetList] {
			return client.AppsV1().DaemonSets(namespace)
		}, r.wakeAll)
	s.quotas = r.newQuotaCache(s)
	return s
}

func (s *scope) collections() []*collection {
	all := []*collection{s.deployments, s.daemonSets}
	for _, b := range s.backends {
		more, _ := b.collections(s) // the backend tells its own pools what is wrong
		all = append(all, more...)
	}
	return all
}

// objects gives those with a stem, foreign ones included.
func (s *scope) objects(stem string) (found []*object) {
	for _, c := range s.collections() {
		found = append(found, c.List(stem)...)
	}
	return found
}

// find gives a pool's object, or the foreign one in its place, or nil.
func (s *scope) find(pool string, id objectID) *object {
	for _, o := range s.objects(stem(id.name)) {
		if o.id() == id && !o.isForeign() && o.pool != pool {
			return &object{ObjectMeta: o.ObjectMeta, foreign: ofOtherPool(o.pool, pool)}
		} else if o.id() == id {
			return o
		}
	}
	return nil
}

func (s *scope) loaded() bool {
	return s.deployments.Loaded() && s.daemonSets.Loaded() && s.pods.In(s.namespace).Loaded() && !slices.ContainsFunc(s.backends, func(b backend) bool {
		_, err := b.collections(s)
		return errors.Is(err, watch.ErrLoading)
	})
}

func (s *scope) problem() error {
	return watch.FirstProblem(s.deployments.Problem(), s.daemonSets.Problem(), s.pods.Problem(s.namespace))
}
