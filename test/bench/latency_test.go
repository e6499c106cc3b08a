package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

const samples = 20

func BenchmarkWindowEdgeToDeployment(b *testing.B) {
	s := newScene(b, pools(1, "nodeCount: 0"))
	seen := newTally(b, s, s.Namespace, "")
	s.Start()
	seen.when(1, 0)

	first := time.Now().Add(6 * time.Second).Truncate(time.Second)
	var windows []string
	for i := range samples {
		windows = append(windows, window(first.Add(time.Duration(i)*time.Second), time.Second, i+1))
	}
	s.Write(pools(1, "leadTime: 0s, windows: ["+strings.Join(windows, ", ")+"]"))
	var delays []time.Duration
	for i := range samples {
		delays = append(delays, seen.when(1, i+1).Sub(first.Add(time.Duration(i)*time.Second)))
	}
	reportDelays(b, "edge", delays)
}

func hold(b *testing.B, replica *scene.Replica, count int) {
	replica.Must(b, http.MethodPut, "/api/v1/pools/p0/holds/bench", fmt.Sprintf(`{"nodeCount": %d, "ttl": "1h"}`, count))
}

func BenchmarkHoldToDeployment(b *testing.B) {
	s := newScene(b, "$AUTH\n"+pools(1, "nodeCount: 0"))
	seen := newTally(b, s, s.Namespace, "")
	leader := s.Start()
	seen.when(1, 0)
	count := 0
	for name, replica := range map[string]*scene.Replica{"leader": leader, "follower": s.Start()} {
		var delays []time.Duration
		for range samples {
			count++
			sent := time.Now()
			hold(b, replica, count)
			delays = append(delays, seen.when(1, count).Sub(sent))
		}
		reportDelays(b, name, delays)
	}
}

// A takeover ends when the successor has written a hold that it accepted after the leader went.
func BenchmarkTakeover(b *testing.B) {
	s := newScene(b, "$AUTH\n"+pools(1, "nodeCount: 0"))
	seen := newTally(b, s, s.Namespace, "")
	leader := s.Start()
	seen.when(1, 0)
	count := 0
	for name, end := range map[string]func(*scene.Replica){
		"killed":  (*scene.Replica).Kill,
		"stopped": func(replica *scene.Replica) { require.NoError(b, replica.Stop(b.Context())) },
	} {
		var delays []time.Duration
		for range 5 {
			successor, ended := s.Start(), time.Now()
			end(leader)
			count++
			hold(b, successor, count)
			leader, delays = successor, append(delays, seen.when(1, count).Sub(ended))
		}
		reportDelays(b, name, delays)
	}
}

// The controllers and the scheduler run here, so the time includes preemption's load and the placeholders' deletion costs.
func BenchmarkPodsToLoweredFloor(b *testing.B) {
	const floor, batch = 20, 10
	s := sceneOn(b, testcluster.Options{}, pools(1, fmt.Sprintf("floor: %d, podSelector: app=job", floor)))
	for i := range floor {
		s.Cluster.Node(b, testcluster.Node{Zone: fmt.Sprint("zone-", i%3), Labels: s.OwnNodes()})
	}
	seen := newTally(b, s, s.Namespace, "")
	replica := s.Start()
	var delays []time.Duration
	for range samples {
		seen.when(1, floor)
		replica.WaitForWarm("p0", floor)
		began := time.Now()
		inParallel(b, batch, func(int) error {
			_, err := s.Cluster.Client.CoreV1().Pods(s.Namespace).Create(b.Context(), s.Pod("job", "4"), metav1.CreateOptions{})
			return err
		})
		delays = append(delays, seen.when(1, floor-batch).Sub(began))
		s.WaitForRunning("job", batch)
		s.DeletePods("job")
	}
	reportDelays(b, "batch", delays)
}
