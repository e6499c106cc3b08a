package faults

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// editedCount is what the tests themselves write into a Deployment.
const editedCount = 77

// A checker checks every version of every Deployment. No rule depends on when a version arrives.
type checker struct {
	trial *trial

	mu sync.Mutex
	// held is the highest count of pool held since its holds were last released.
	held      int
	mayLower  bool
	mayDelete string
	found     []string
}

func startChecker(tr *trial) *checker {
	ch := &checker{trial: tr}
	watch.Start(tr.t.Context(), watch.Options[*appsv1.Deployment, *appsv1.Deployment]{
		Client: tr.Cluster.Client.AppsV1().RESTClient(), Resource: "deployments", Namespace: tr.Namespace,
		Example: &appsv1.Deployment{}, Trim: func(d *appsv1.Deployment) *appsv1.Deployment { return d },
		Changed: func(before, after *appsv1.Deployment) {
			if after != nil {
				ch.check(after)
			} else {
				ch.checkDeletion(before)
			}
		},
	})
	return ch
}

func (ch *checker) check(deployment *appsv1.Deployment) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	pool, count := strings.TrimPrefix(deployment.Name, "c3pp-"), int(*deployment.Spec.Replicas)
	var allowed bool
	switch pool {
	case "taken":
		allowed = deployment.Generation == 1 && len(deployment.Labels) == 0
	case "cyclic":
		allowed = count == 1 || count == 2
	case "capped":
		allowed = count == capCount || count == editedCount
	case "held":
		allowed = count >= ch.held || ch.mayLower
		ch.held = count
	default:
		// Their sources may still be loading when the Deployment is first made.
		want := map[string]int{"steady": steadyCount, "polled": polledCount}[pool]
		allowed = count == want || count == 0 && deployment.Generation == 1
	}
	if !allowed {
		ch.found = append(ch.found, fmt.Sprintf("%s had %d replicas at generation %d", deployment.Name, count, deployment.Generation))
	}
}

func (ch *checker) checkDeletion(deployment *appsv1.Deployment) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if deployment.Name != ch.mayDelete {
		ch.found = append(ch.found, deployment.Name+" was deleted")
	}
	ch.mayDelete = ""
}

func (ch *checker) allowDeletion(name string) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.mayDelete = name
}

// releasing lets pool held fall to zero.
func (ch *checker) releasing(release func()) {
	ch.mu.Lock()
	ch.mayLower = true
	ch.mu.Unlock()
	release()
	testcluster.Eventually(ch.trial.t, func(c *assert.CollectT) {
		ch.mu.Lock()
		defer ch.mu.Unlock()
		ch.mayLower = !assert.Zero(c, ch.held)
	})
}

func (ch *checker) violations() []string {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return slices.Clone(ch.found)
}
