package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/watch"
)

// sabotagedCount is what the tests themselves write into a Deployment.
const sabotagedCount = 77

// A witness judges every version of every Deployment. No rule depends on when a version arrives.
type witness struct {
	trial *trial

	mu sync.Mutex
	// held is the highest count of pool held since its holds were last released.
	held     int
	mayLower bool
	excused  string
	found    []string
}

func startWitness(tr *trial) *witness {
	w := &witness{trial: tr}
	watch.Start(tr.t.Context(), watch.Options[*appsv1.Deployment, *appsv1.Deployment]{
		Client: tr.Cluster.Client.AppsV1().RESTClient(), Resource: "deployments", Namespace: tr.Namespace,
		Example: &appsv1.Deployment{}, Trim: func(d *appsv1.Deployment) *appsv1.Deployment { return d },
		Put: w.judge, Remove: w.judgeDeletion, StateChanged: func() {},
	})
	return w
}

func (w *witness) judge(deployment *appsv1.Deployment) {
	w.mu.Lock()
	defer w.mu.Unlock()
	pool, count := strings.TrimPrefix(deployment.Name, "c3pp-"), int(*deployment.Spec.Replicas)
	var allowed bool
	switch pool {
	case "taken":
		allowed = deployment.Generation == 1 && len(deployment.Labels) == 0
	case "tide":
		allowed = count == 1 || count == 2
	case "capped":
		allowed = count == capCount || count == sabotagedCount
	case "held":
		allowed = count >= w.held || w.mayLower
		w.held = count
	default:
		// Their sources may still be loading when the Deployment is first made.
		want := map[string]int{"steady": steadyCount, "polled": polledCount}[pool]
		allowed = count == want || count == 0 && deployment.Generation == 1
	}
	if !allowed {
		w.found = append(w.found, fmt.Sprintf("%s had %d replicas at generation %d", deployment.Name, count, deployment.Generation))
	}
}

func (w *witness) judgeDeletion(deployment *appsv1.Deployment) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if deployment.Name != w.excused {
		w.found = append(w.found, deployment.Name+" was deleted")
	}
	w.excused = ""
}

func (w *witness) excuseDeletion(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.excused = name
}

// releasing lets pool held fall to zero.
func (w *witness) releasing(release func()) {
	w.mu.Lock()
	w.mayLower = true
	w.mu.Unlock()
	release()
	testcluster.Eventually(w.trial.t, func(c *assert.CollectT) {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.mayLower = !assert.Zero(c, w.held)
	})
}

func (w *witness) offences() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.found)
}
