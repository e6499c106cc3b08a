// Package doctor checks pools against a live cluster, and says why one would not warm up. It changes nothing.
package doctor

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/config"
)

// workers bounds the requests in flight.
const workers = 8

// Options say what to check.
type Options struct {
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Instance and Namespace are the daemon's.
	Instance, Namespace string
	// Account is the ServiceAccount whose rights are checked. Nil is the caller.
	Account *types.NamespacedName
	// Pools have their namespace and idle image filled in.
	Pools     []config.Pool
	Calendars map[string]config.Calendar
	// ServesWarmPools is set if the file has a team with namespaces.
	ServesWarmPools bool
}

// Run returns the installation's findings and then each pool's, worst first. It fails only if the cluster does not answer.
func Run(ctx context.Context, options Options, now time.Time) ([]Finding, error) {
	c, err := readCluster(ctx, options)
	if err != nil {
		return nil, err
	}
	general := &report{}
	c.checkRights(ctx, general)
	c.checkLeftovers(general)
	calendars := c.checkCalendars(ctx, general, now)

	reports := []*report{general}
	var group errgroup.Group
	group.SetLimit(workers)
	for _, pool := range options.Pools {
		pc := &poolCheck{inventory: c, report: &report{pool: pool.Name}, pool: pool, now: now, calendars: calendars}
		reports = append(reports, pc.report)
		group.Go(func() error {
			pc.run(ctx)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	findings := []Finding{}
	for _, r := range reports {
		findings = append(findings, r.worstFirst()...)
	}
	return findings, nil
}
