package demand

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/provisioner"
)

// Pods counts real pods. It watches a namespace, or the whole cluster, only while some pool needs it.
type Pods struct {
	ctx     context.Context
	client  kubernetes.Interface
	changed func(pool string)
	slots   SlotsFunc

	mu      sync.Mutex
	pools   map[string]map[podQueryKey]*podQuery
	scopes  map[string]*podScope
	waiting map[string]*waitingPods
}

// SlotsFunc is provisioner.Reconciler.Slots.
type SlotsFunc func(provisioner.Spec, time.Time) (map[string]provisioner.Slots, error)

type podName struct{ namespace, name string }

type podQueryKey struct {
	selector, namespaces string
	starts               bool
}

// podQuery keeps its matches up to date, so that a pass does not scan every pod.
type podQuery struct {
	pool       string
	selector   labels.Selector
	namespaces []string
	matches    map[podName]*realPod
	// A query for starts keeps no matches, only the pods that have started since it was last read.
	forStarts bool
	started   []*realPod
}

type podScope struct {
	watch   *watch.Watch
	pods    map[podName]*realPod
	queries []*podQuery
}

// NewPods watches nothing until a pool asks. Client may be nil.
func NewPods(ctx context.Context, client kubernetes.Interface, changed func(pool string), slots SlotsFunc) *Pods {
	return &Pods{
		ctx: ctx, client: client, changed: changed, slots: slots, waiting: map[string]*waitingPods{},
		pools: map[string]map[podQueryKey]*podQuery{}, scopes: map[string]*podScope{},
	}
}

// Watch implements Source.
func (p *Pods) Watch(needs Needs) {
	pool := needs.Pool.Name
	p.mu.Lock()
	defer p.mu.Unlock()
	queries := map[podQueryKey]*podQuery{}
	selectors := slices.Collect(maps.Values(needs.Pods))
	if servesWaitingPods(needs) {
		selectors = append(selectors, needs.Pool.PodSelector)
	} else {
		delete(p.waiting, pool)
	}
	for _, selector := range selectors {
		if key := keyOf(selector, needs); queries[key] == nil && p.client != nil {
			if queries[key] = p.pools[pool][key]; queries[key] == nil {
				queries[key] = p.open(&podQuery{pool: pool, selector: selector, matches: map[podName]*realPod{}}, needs.Pool.PodNamespaces)
			}
		}
	}
	p.watchStarts(needs, queries)
	p.replace(pool, queries)
}

// Read implements Source. It counts each selector's pods in placeholders' worth.
func (p *Pods) Read(needs Needs, now time.Time, into *Observations) {
	into.Starts = p.readStarts(needs)
	p.readWaiting(needs, now, into)
	into.fail(condition.PodsFailing, "real pods", needs.podsProblem)
	if len(needs.Pods) > 0 && p.client == nil {
		into.fail(condition.PodsFailing, "real pods", ErrNoCluster)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	matches := map[string]map[podName]*realPod{}
	for name, selector := range needs.Pods {
		query := p.pools[needs.Pool.Name][keyOf(selector, needs)]
		if err := p.problem(query); err != nil {
			into.fail(condition.PodsFailing, "real pods", err)
			return
		}
		matches[name] = query.matches
	}
	into.Pods, into.PodGroups = p.countRoom(matches, needs.Pool.Spec, now)
}

func keyOf(selector labels.Selector, needs Needs) podQueryKey {
	return podQueryKey{selector: selector.String(), namespaces: strings.Join(needs.Pool.PodNamespaces, ",")}
}

func (p *Pods) problem(query *podQuery) error {
	var problems []error
	for _, namespace := range query.namespaces {
		problems = append(problems, p.scopes[namespace].watch.Problem())
	}
	return errors.Join(problems...)
}

// open takes no namespaces to mean all.
func (p *Pods) open(query *podQuery, namespaces []string) *podQuery {
	if namespaces = slices.Compact(slices.Sorted(slices.Values(namespaces))); len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	query.namespaces = namespaces
	for _, namespace := range namespaces {
		scope := p.scope(namespace)
		scope.queries = append(scope.queries, query)
		for name, pod := range scope.pods {
			query.consider(name, pod)
		}
	}
	return query
}

func (p *Pods) replace(pool string, queries map[podQueryKey]*podQuery) {
	for key, query := range p.pools[pool] {
		if queries[key] != nil {
			continue
		}
		for _, namespace := range query.namespaces {
			scope := p.scopes[namespace]
			if scope.queries = slices.DeleteFunc(scope.queries, func(q *podQuery) bool { return q == query }); len(scope.queries) == 0 {
				scope.watch.Stop()
				delete(p.scopes, namespace)
			}
		}
	}
	if p.pools[pool] = queries; len(queries) == 0 {
		delete(p.pools, pool)
	}
}

func (p *Pods) scope(namespace string) *podScope {
	if scope := p.scopes[namespace]; scope != nil {
		return scope
	}
	scope := &podScope{pods: map[podName]*realPod{}}
	scope.watch = watch.Start(p.ctx, watch.Options[*corev1.Pod, *realPod]{
		Client: p.client.CoreV1().RESTClient(), Resource: "pods", Namespace: namespace,
		Labels: "!" + provisioner.LabelRole, Fields: "status.phase!=Succeeded,status.phase!=Failed",
		Example: &corev1.Pod{}, Trim: trimPod,
		Put:    func(pod *realPod) { p.set(scope, pod, pod.counts || pod.waits) },
		Remove: func(pod *realPod) { p.set(scope, pod, false) },
		StateChanged: func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			for _, query := range scope.queries {
				p.changed(query.pool)
			}
		},
	})
	p.scopes[namespace] = scope
	return scope
}

func (p *Pods) set(scope *podScope, pod *realPod, counts bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	name := podName{pod.Namespace, pod.Name}
	switch last := scope.pods[name]; {
	case !counts && last == nil, counts && last != nil && last.sameAs(pod):
		return
	case counts:
		scope.pods[name] = pod
	default:
		delete(scope.pods, name)
	}
	for _, query := range scope.queries {
		if query.consider(name, scope.pods[name]) {
			p.changed(query.pool)
		}
	}
}

// consider takes in a pod, or nil for one that no longer counts, and reports whether that concerns the query.
func (q *podQuery) consider(name podName, pod *realPod) bool {
	if q.forStarts {
		return q.considerStart(pod)
	}
	if pod != nil && q.selector.Matches(labels.Set(pod.Labels)) {
		q.matches[name] = pod
		return true
	}
	_, matched := q.matches[name]
	delete(q.matches, name)
	return matched
}

func (p *realPod) sameAs(other *realPod) bool {
	return p.placed == other.placed && p.node == other.node && p.waits == other.waits && p.UID == other.UID &&
		p.start == other.start && maps.Equal(p.Labels, other.Labels) && len(p.requests) == len(other.requests) &&
		!slices.ContainsFunc(p.requests, func(r podRequest) bool { return !slices.Contains(other.requests, r) })
}
