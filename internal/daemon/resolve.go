package daemon

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/internal/watch"
	"github.com/forewarm/forewarm/internal/workload"
)

// resolution is a pool as the file and an override define it, kept until either changes.
type resolution struct {
	file     *config.File
	override json.RawMessage

	pool config.Pool
	// problems are the override's. The pool is then the file's alone.
	problems config.Problems
}

// resolve finds the pool's configuration, and reports false if it has no valid one.
func (p *pass) resolve() bool {
	p.state.absentSince, p.state.terminated = time.Time{}, false
	file, name := p.replica.Config, p.pool.Name
	overrides := p.stored.Overrides.Live(p.now)
	switch {
	case !file.Has(name):
		p.pool.Origin = store.OriginAPI
	case p.stored.DefinesPool(p.now):
		overrides = nil
		p.problems.add(snapshot.ConditionOverrideIgnored, "DefinedInFile",
			"The file now defines this pool, so its definition through the API is ignored. Drop that with: forewarm reset "+name)
	}
	for _, override := range overrides {
		p.wakeAt(override.ExpiresAt)
	}

	resolved := &p.state.resolved
	if document := overrides.Document(p.now); resolved.file != file || !bytes.Equal(resolved.override, document) {
		*resolved = resolution{file: file, override: document}
		if resolved.pool, resolved.problems = file.Resolve(name, document); len(resolved.problems) > 0 && file.Has(name) {
			resolved.pool, _ = file.Resolve(name, nil) // a file loads only if all its pools resolve
		}
	}

	switch {
	case len(resolved.problems) > 0 && !file.Has(name):
		p.problems.add(snapshot.ConditionInvalid, "InvalidDefinition", resolved.problems.Error())
		p.freeze("The count is kept, because the pool's definition is no longer valid.")
		return false
	case len(resolved.problems) > 0:
		p.problems.add(snapshot.ConditionOverrideIgnored, "InvalidWithFile", resolved.problems.Error())
	case len(overrides) > 0 && file.Has(name):
		p.problems.add(snapshot.ConditionOverridden, "SetThroughAPI", "Set through the API, over the file: "+fieldsOf(overrides)+".")
	}
	p.pool.Config = p.withDefaults(resolved.pool)
	return true
}

func fieldsOf(overrides store.Overrides) string {
	const most = 10
	var fields []string
	for _, override := range overrides[:min(len(overrides), most)] {
		fields = append(fields, override.Field())
	}
	if len(overrides) > most {
		fields = append(fields, fmt.Sprintf("and %d more", len(overrides)-most))
	}
	return strings.Join(fields, ", ")
}

func (d *Daemon) withDefaults(pool config.Pool) config.Pool {
	pool.Spec.Name = pool.Name
	pool.Spec.Namespace = cmp.Or(pool.Spec.Namespace, d.options.Namespace)
	pool.Spec.Cache.IdleImage = cmp.Or(pool.Spec.Cache.IdleImage, d.options.Image)
	return pool
}

// lastConfig is the best that is known of a pool that cannot be resolved now.
func (p *pass) lastConfig() config.Pool {
	if p.state.last != nil {
		return p.state.last.Config
	}
	if pool, problems := p.replica.Config.Resolve(p.pool.Name, nil); p.replica.Config.Has(p.pool.Name) && len(problems) == 0 {
		return p.withDefaults(pool)
	}
	return p.withDefaults(config.Pool{Name: p.pool.Name})
}

func (p *pass) freezeUnreadable() {
	if !p.replica.Config.Has(p.pool.Name) {
		p.pool.Origin = store.OriginAPI
	}
	p.problems.add(snapshot.ConditionRecordUnreadable, "Unreadable",
		fmt.Sprintf("ConfigMap %s/%s: %v.", p.options.Namespace, p.Store.Name(p.pool.Name), p.stored.Err))
	p.freeze("The count is kept, because the pool's stored record cannot be read.")
}

// follow gives the pool its workload's shape, or the last one seen, and reports false if it has none.
func (p *pass) follow() bool {
	pool := &p.pool.Config
	if pool.Workload == nil {
		p.workloads.Remove(pool.Name)
		p.state.shape = nil
		return true
	}
	ref := workload.Ref(*pool)
	found, err := p.workloads.Follow(pool.Name, ref)
	p.observePercentage(found)
	switch {
	case err == nil:
		p.state.shape = &found.Shape
	case p.state.shape != nil && p.state.shape.Of == workload.Name(ref):
	case p.stored.Shape != nil && p.stored.Shape.Of == workload.Name(ref):
		p.state.shape = p.stored.Shape
	default:
		p.state.shape = nil
	}

	if err != nil && !errors.Is(err, watch.ErrLoading) {
		reason := "LastShapeKept"
		if p.state.shape == nil {
			reason = "NoShape"
		}
		p.problems.add(snapshot.ConditionWorkloadMissing, reason, err.Error()+".")
	}
	if p.state.shape == nil {
		p.freeze(fmt.Sprintf("The count is kept until %s has been seen.", workload.Name(ref)))
		return false
	}
	if *pool = p.state.shape.Fill(*pool); len(pool.Spec.Requests) == 0 && !pool.Spec.DisablePlaceholders {
		p.problems.add(snapshot.ConditionInvalid, "NoRequests",
			workload.Name(ref)+" requests no resources, so a placeholder would hold nothing. Give it requests, or the pool a hardwareProfile.")
		p.freeze("The count is kept, because the workload requests no resources.")
		return false
	}
	return true
}
