package demand

import (
	"errors"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

// mostUnreadStarts bounds the memory of a frozen pool, whose starts nobody reads.
const mostUnreadStarts = 20_000

// PodStart is a real pod whose first container has started.
type PodStart struct {
	// ID is the beginning of the pod's UID.
	ID, Node         string
	Created, Started time.Time
	// Worth is the pod's size in placeholders.
	Worth float64
}

// Starts are those of a pool's real pods since the last Read. The first Read has all that run, and a pod may come twice.
type Starts struct {
	New []PodStart
	// Watched is set while none can be missed, and Loading until that is known.
	Watched, Loading bool
}

// podStart is what a realPod keeps of its start. The times are in Unix seconds.
type podStart struct {
	id, node         string
	created, started int64
}

// startOf is the zero value for a pod that has not started, or whose containers no longer tell when it first did.
func startOf(pod *corev1.Pod) podStart {
	const idLength = 8
	var first time.Time
	for _, status := range pod.Status.ContainerStatuses {
		var at time.Time
		switch state := status.State; {
		case status.RestartCount > 0:
			return podStart{}
		case state.Running != nil:
			at = state.Running.StartedAt.Time
		case state.Terminated != nil:
			at = state.Terminated.StartedAt.Time
		}
		if at.Unix() > 0 && (first.IsZero() || at.Before(first)) {
			first = at
		}
	}
	if first.IsZero() {
		return podStart{}
	}
	return podStart{strings.Clone(string(pod.UID[:min(len(pod.UID), idLength)])), pod.Spec.NodeName, pod.CreationTimestamp.Unix(), first.Unix()}
}

func startsKey(needs Needs) podQueryKey {
	key := keyOf(needs.Pool.PodSelector, needs)
	key.starts = true
	return key
}

// watchStarts adds the query for a pool that says which pods are its own.
func (p *Pods) watchStarts(needs Needs, queries map[podQueryKey]*podQuery) {
	if needs.Pool.PodSelector == nil || p.client == nil {
		return
	}
	key := startsKey(needs)
	if queries[key] = p.pools[needs.Pool.Name][key]; queries[key] == nil {
		queries[key] = p.open(&podQuery{pool: needs.Pool.Name, selector: needs.Pool.PodSelector, forStarts: true}, needs.Pool.PodNamespaces)
	}
}

// readStarts reports no Failure, because no count depends on starts.
func (p *Pods) readStarts(needs Needs) (starts Starts) {
	if needs.Pool.PodSelector == nil || p.client == nil {
		return starts
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	query := p.pools[needs.Pool.Name][startsKey(needs)]
	for _, pod := range query.started {
		start := pod.start
		starts.New = append(starts.New, PodStart{start.id, start.node, time.Unix(start.created, 0), time.Unix(start.started, 0), pod.worth(needs.Pool.Spec.Requests)})
	}
	query.started = nil
	err := p.problem(query)
	starts.Watched, starts.Loading = err == nil, errors.Is(err, watch.ErrLoading)
	return starts
}

func (q *podQuery) considerStart(pod *realPod) bool {
	if pod == nil || pod.start.started == 0 || len(q.started) >= mostUnreadStarts || !q.selector.Matches(labels.Set(pod.Labels)) {
		return false
	}
	q.started = append(q.started, pod)
	return true
}
