// Package faults breaks things around two running replicas, and checks from a watch what they do to the cluster.
package faults

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// A fault returns once what it broke is mended.
type fault struct {
	name   string
	inject func(*trial)
}

var faults = []fault{
	{"the API server restarts", restartAPIServer},
	{"etcd restarts", restartEtcd},
	{"both replicas are cut off", cutOff},
	{"the leader is killed", killLeader},
	{"the leader is paused past its lease", pauseLeader},
	{"Prometheus hangs", hangPrometheus},
	{"the file is truncated and deleted", damageFile},
	{"objects are edited and deleted", damageObjects},
	{"rights are revoked", revokeRights},
	{"a quota is full", fillQuota},
}

// TestFaults causes each fault once. With FOREWARM_FAULTS=long, three shuffled rounds of longer outages follow.
func TestFaults(t *testing.T) {
	tr := newTrial(t, testcluster.New(t, testcluster.Options{NoScheduler: true}))
	rounds := 1
	if os.Getenv("FOREWARM_FAULTS") == "long" {
		rounds = 4
	}
	random := rand.New(rand.NewPCG(1, 2))
	for round := range rounds {
		order := random.Perm(len(faults))
		for i, next := range faults {
			if round > 0 {
				next, tr.outage = faults[order[i]], time.Duration(random.IntN(30))*time.Second
			}
			t.Logf("%s: %s", time.Now().Format(time.TimeOnly), next.name)
			tr.during(next.inject)
		}
	}
}
