package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

const (
	nodeIndex      = "node"
	namespaceIndex = "namespace"
	// waitingIndex has one key, its own name.
	waitingIndex  = "waiting"
	reviewTimeout = 5 * time.Second
)

// Pods has one watch, of all namespaces. While the API server forbids that, it has one for each namespace that is wanted.
type Pods struct {
	client  kubernetes.Interface
	poolOf  func(*corev1.Pod) string
	picture *Picture

	mu  sync.RWMutex
	ctx context.Context // nil until the start
	// narrow is set while the pods of all namespaces are forbidden.
	narrow bool
	wanted map[string][]string
	// caches is keyed by namespace, where "" is all.
	caches map[string]*watch.Cache[*Pod]
}

// start asks for the right first, so that narrow rights cause no refused request. Without an answer, the watch finds out.
func (p *Pods) start(ctx context.Context) {
	brief, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	review, err := p.client.AuthorizationV1().SelfSubjectAccessReviews().Create(brief, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: "watch", Resource: "pods"}},
	}, metav1.CreateOptions{})
	p.mu.Lock()
	defer p.mu.Unlock()
	p.ctx, p.narrow = ctx, err == nil && !review.Status.Allowed
	p.adjust()
}

// Want replaces the namespaces whose pods one user reads, where "" is all. It is cheap if they have not changed.
func (p *Pods) Want(user string, namespaces ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Equal(p.wanted[user], namespaces) {
		return
	}
	if p.wanted[user] = namespaces; len(namespaces) == 0 {
		delete(p.wanted, user)
	}
	p.adjust()
}

// adjust starts the watches that are needed, and stops the others. The caller holds the lock.
func (p *Pods) adjust() {
	needed := sets.New(metav1.NamespaceAll)
	if p.narrow {
		needed = sets.New(slices.Concat(slices.Collect(maps.Values(p.wanted))...)...)
	}
	for namespace, running := range p.caches {
		if !needed.Has(namespace) {
			running.Stop()
			delete(p.caches, namespace)
		}
	}
	for namespace := range needed {
		if p.caches[namespace] == nil && p.ctx != nil {
			p.caches[namespace] = p.watch(namespace)
		}
	}
}

func (p *Pods) watch(namespace string) *watch.Cache[*Pod] {
	resource := "pods"
	if namespace == metav1.NamespaceAll {
		resource = "the pods of all namespaces"
	}
	return watch.Start(p.ctx, watch.Options[*corev1.Pod, *Pod]{
		Resource: resource, Source: watch.From(p.client.CoreV1().Pods(namespace), p.client), Example: &corev1.Pod{},
		Trim: func(live *corev1.Pod) *Pod { return PodOf(live, p.poolOf(live)) }, Group: (*Pod).PoolName,
		Indexes: map[string]func(*Pod) string{nodeIndex: func(pod *Pod) string { return pod.Node }, namespaceIndex: (*Pod).GetNamespace, waitingIndex: waitingKey},
		Changed: func(before, after *Pod) {
			if p.inForce(namespace) && !before.sameAs(after) {
				p.picture.tell(func(l Listener) { l.PodChanged(before, after) })
			}
		},
		StateChanged: func() {
			p.noteRights()
			p.picture.tell(Listener.Reset)
		},
	})
}

// inForce is false for the kind of watch that is not being read, so that no change is told twice.
func (p *Pods) inForce(namespace string) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.narrow != (namespace == metav1.NamespaceAll)
}

// noteRights goes over to the other kind of watch when the right on all namespaces is refused, or is granted after all.
func (p *Pods) noteRights() {
	p.mu.Lock()
	defer p.mu.Unlock()
	all := p.caches[metav1.NamespaceAll]
	if all == nil {
		return
	}
	if err := all.Problem(); p.narrow && err == nil || !p.narrow && apierrors.IsForbidden(err) {
		if !p.narrow {
			// What it holds would be hours old by the time the right came back.
			all.Stop()
			delete(p.caches, metav1.NamespaceAll)
		}
		p.narrow = !p.narrow
		p.adjust()
	}
}

// unwatched stands in for a watch that has not begun. It is empty, and always loading.
var unwatched = watch.New(watch.Options[*corev1.Pod, *Pod]{
	Source: &cache.ListWatch{}, Example: &corev1.Pod{}, Trim: func(live *corev1.Pod) *Pod { return PodOf(live, "") },
})

// In gives the cache that has the pods of a wanted namespace. It may have those of others too, and its groups are the pools.
func (p *Pods) In(namespace string) *watch.Cache[*Pod] {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if !p.narrow {
		namespace = metav1.NamespaceAll
	}
	return cmp.Or(p.caches[namespace], unwatched)
}

// IsNarrow is true while the pods of all namespaces are forbidden.
func (p *Pods) IsNarrow() bool { return !p.inForce(metav1.NamespaceAll) }

// Problem is nil while the pods of these wanted namespaces are all known.
func (p *Pods) Problem(namespaces ...string) error {
	problems := make([]error, len(namespaces))
	for i, namespace := range namespaces {
		problems[i] = p.In(namespace).Problem()
		// A right that was granted late has brought all pods, but At has yet to go over to them.
		if problems[i] == nil && namespace == metav1.NamespaceAll && !p.inForce(namespace) {
			problems[i] = watch.ErrLoading
		}
	}
	return watch.FirstProblem(problems...)
}

// Matching gives the pods of some wanted namespaces that a selector matches, in no order. A nil selector matches none.
func (p *Pods) Matching(namespaces []string, selector labels.Selector) (pods []*Pod) {
	if selector == nil {
		return nil
	}
	for _, namespace := range namespaces {
		for _, pod := range candidates(p.In(namespace), namespace, selector) {
			if (namespace == metav1.NamespaceAll || namespace == pod.Namespace) && selector.Matches(pod.LabelSet) {
				pods = append(pods, pod)
			}
		}
	}
	return pods
}

// candidates goes by a label's value where it can, so that many pools do not each read every pod.
func candidates(all *watch.Cache[*Pod], namespace string, selector labels.Selector) (pods []*Pod) {
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		key, values := r.Key(), r.Values()
		named := slices.Contains([]selection.Operator{selection.Equals, selection.DoubleEquals, selection.In}, r.Operator()) && !values.Has("")
		if index := "label " + key; named && all.AddIndex(index, func(pod *Pod) string { return pod.LabelSet.Get(key) }) {
			for value := range values {
				pods = append(pods, all.Indexed(index, value)...)
			}
			return pods
		}
	}
	if namespace == metav1.NamespaceAll {
		return all.All()
	}
	return all.Indexed(namespaceIndex, namespace)
}

// At gives the pods whose Place this is, such as a node's, in no order.
func (p *Pods) At(place string) (pods []*Pod) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for namespace, one := range p.caches {
		if p.narrow == (namespace == metav1.NamespaceAll) {
			continue
		}
		if pod := one.Get(place); pod != nil && pod.Node == "" {
			return []*Pod{pod}
		}
		pods = append(pods, one.Indexed(nodeIndex, place)...)
	}
	return pods
}

// Waiting gives the pods of which IsWaiting is true, in no order.
func (p *Pods) Waiting() (pods []*Pod) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	for namespace, one := range p.caches {
		if p.narrow != (namespace == metav1.NamespaceAll) {
			pods = append(pods, one.Indexed(waitingIndex, waitingIndex)...)
		}
	}
	return pods
}

func waitingKey(pod *Pod) string {
	if pod.IsWaiting() {
		return waitingIndex
	}
	return ""
}
