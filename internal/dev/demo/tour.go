package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/forewarm/forewarm/internal/dev/tools"
)

const tour = `
Open the dashboard. Pools "render" and "previews" are broken on purpose. Its token is %[2]s
  %[1]s/
Ask for capacity:
  curl -fsS -X PUT -H 'Authorization: Bearer %[2]s' -H 'Content-Type: application/json' \
    -d '{"nodeCount": 8, "ttl": "10m"}' %[1]s/api/v1/pools/batch/holds/mine
List the pools, or their pods:
  %[3]s list --server %[1]s
  %[4]s --kubeconfig %[5]s get pods -A -o wide
See the cost. The month before today is generated, and leaves pool "notebooks" near its budget:
  %[3]s report --server %[1]s --from %[8]s
Edit the config. The daemon follows it:
  %[6]s

The generated demand of pool "shop" spikes once an hour, next at %[7]s. Nothing but its history tells Forewarm so.
`

func (s *setup) stayUp(ctx context.Context) error {
	kubectl, err := tools.Path("kubectl")
	if err != nil {
		return err
	}
	fmt.Printf(tour, s.daemon.URL, s.token, short(s.binary), short(kubectl), s.cluster.Kubeconfig, s.configFile(),
		s.demand.firstSpike.Format("15:04"), time.Now().AddDate(0, 0, -ledgerDays).Format(time.DateOnly))
	if s.stay != nil {
		fmt.Printf("Staying up for %s.\n\n", s.stay)
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, *s.stay)
		defer cancel()
	} else {
		fmt.Print("Press Ctrl-C to stop.\n\n")
	}
	return (&traffic{setup: s, lastBurst: time.Now(), wanted: -1}).run(ctx)
}

// short makes a path below the working directory relative.
func short(path string) string {
	if here, err := os.Getwd(); err == nil {
		if relative, below := strings.CutPrefix(path, here+"/"); below {
			return relative
		}
	}
	return path
}
