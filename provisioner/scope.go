package provisioner

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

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
	buffers     atomic.Pointer[bufferAPI]
	// events maps a namespace to its *watcher[*event], from the time that it first has an image cache.
	events sync.Map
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
	s.buffers.Store(&bufferAPI{absent: errLoading})
	return s
}

func (r *Reconciler) startScope(ctx context.Context, s *scope) {
	notify := s.daemonSets.changed
	s.daemonSets.changed = func(before, after *object) {
		if after != nil && after.owned {
			r.watchEvents(ctx, s, after.Namespace)
		}
		notify(before, after)
	}
	go s.deployments.run(ctx)
	go s.daemonSets.run(ctx)
	go s.pods.run(ctx)
	go r.followBufferAPI(ctx, s)
}

func (r *Reconciler) watchEvents(ctx context.Context, s *scope, namespace string) {
	if _, watched := s.events.Load(namespace); watched {
		return
	}
	events := newWatcher(r.options.Client.CoreV1().Events(namespace), watchOptions[*event]{
		what: "Events", fields: eventFields, example: &corev1.Event{}, clientset: r.options.Client, trim: trimEvent,
		changed: func(_, after *event) {
			if after != nil {
				r.wakeIfKnown(after.pool)
			}
		},
		healthChanged: func(error) {}, // Events only add detail
	})
	if _, raced := s.events.LoadOrStore(namespace, events); !raced {
		go events.run(ctx)
	}
}

func (s *scope) eventsAbout(subject metav1.Object) []*event {
	events, watched := s.events.Load(subject.GetNamespace())
	if !watched {
		return nil
	}
	return events.(*watcher[*event]).list(string(subject.GetUID()))
}

// collections puts a buffer before its template, which is the order in which to delete them.
func (s *scope) collections() []*collection {
	all := []*collection{s.deployments, s.daemonSets}
	if api := s.buffers.Load(); api.absent == nil {
		all = append(all, api.buffers, api.templates)
	}
	return all
}

func (s *scope) hasLoaded() bool {
	return s.deployments.hasLoaded() && s.daemonSets.hasLoaded() && s.pods.hasLoaded() && !errors.Is(s.buffers.Load().absent, errLoading)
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
