package bench

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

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

func BenchmarkPodsToLoweredFloor(b *testing.B) {
	const batch = 10
	s := newScene(b, pools(1, fmt.Sprintf("floor: %d, podSelector: app=job", batch*samples)))
	seen := newTally(b, s, s.Namespace, "")
	s.Start()
	seen.when(1, batch*samples)
	var delays []time.Duration
	for left := batch * (samples - 1); left >= 0; left -= batch {
		began := time.Now()
		s.CreatePods(batch, s.Pod("job", "4"))
		delays = append(delays, seen.when(1, left).Sub(began))
	}
	reportDelays(b, "batch", delays)
}
