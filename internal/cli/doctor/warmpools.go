package doctor

import (
	"context"
	"errors"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pool/definition"
	"github.com/forewarm/forewarm/internal/pool/warmpool"
)

const enableWarmPools = "set the chart's warmPools.enabled to true"

// warmPools is nil if the file serves none, or if they cannot be listed.
func (i Installation) warmPools(ctx context.Context, r *report) definition.WarmPools {
	if !i.File.ServesWarmPools() {
		return nil
	}
	all := warmpool.Load(ctx, i.Dynamic, i.File)
	if err := all.Problem(); errors.Is(err, warmpool.ErrNoCRD) {
		r.add(Error, "definition", "a team has namespaces, but "+err.Error(), enableWarmPools+", or apply deploy/crds/warmpools.yaml")
	} else if !r.unreadable("definition", err) {
		return all
	}
	return nil
}

// checkWarmPool reports a WarmPool whose latest spec is not in force. It is false if no spec is, and true of any other pool.
func checkWarmPool(r *report, pool definition.Pool, file *config.File) (served bool) {
	const fix = "correct the WarmPool, or its team in the file"
	if pool.WarmPool == nil {
		return true
	}
	spec, problems := pool.WarmPool.InForce(file)
	switch _, owned := file.TeamOf(pool.WarmPool.Namespace); {
	case spec == nil:
		// Another installation may serve a namespace that is no team's here.
		r.add(errorIf(owned), "definition", "the WarmPool is not served: "+problems.Error(), fix)
	case len(problems) > 0:
		r.add(Error, "definition", "its last good spec is in force: "+problems.Error(), fix)
	}
	return spec != nil
}
