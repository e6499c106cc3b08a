package daemon

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

// resolution is a pool as the file and an override define it, kept until either changes.
type resolution struct {
	file     *config.File
	override json.RawMessage

	pool config.Pool
	// problems are the override's. The pool is then the file's, with only the safeguards over it.
	problems config.Problems
}

// resolve finds the pool's configuration, and reports false if it has no valid one.
func (p *pass) resolve() bool {
	p.state.absentSince, p.state.terminated = time.Time{}, false
	file, name := p.replica.Config, p.pool.Name
	overrides := p.stored.Overrides.Live(p.now)
	if !file.Has(name) {
		p.pool.Origin = store.OriginAPI
	}
	if file.Has(name) && p.stored.DefinesPool(p.now) {
		overrides = nil
		p.letTheFileWin()
	} else {
		p.state.clashSince = time.Time{}
	}
	for _, override := range overrides {
		p.wakeAt(override.ExpiresAt)
	}

	resolved := &p.state.resolved
	if document := overrides.Document(p.now); resolved.file != file || !bytes.Equal(resolved.override, document) {
		*resolved = resolution{file: file, override: document}
		if resolved.pool, resolved.problems = file.Resolve(name, document); len(resolved.problems) > 0 {
			resolved.pool = withSafeguards(file, name, overrides, p.now)
		}
	}

	switch {
	case len(resolved.problems) > 0 && !file.Has(name):
		p.problems.add(snapshot.ConditionInvalid, "InvalidDefinition", resolved.problems.Error())
		p.onlyLower(safeguardedCount(resolved.pool.Policy, p.current), "The pool's definition is no longer valid, but its suspension or cap still applies.",
			"The count is kept, because the pool's definition is no longer valid.")
		return false
	case len(resolved.problems) > 0:
		p.problems.add(snapshot.ConditionOverrideIgnored, "InvalidWithFile", resolved.problems.Error())
	case len(overrides) > 0 && file.Has(name):
		p.problems.add(snapshot.ConditionOverridden, "SetThroughAPI", "Set through the API, over the file: "+fieldsOf(overrides)+".")
	}
	p.pool.Config = p.withDefaults(resolved.pool)
	return true
}

// letTheFileWin keeps the record's definition for pruneAfter, in case the file's is a slip. If it stayed
// for good, it would bring the pool back after its removal from the file.
func (p *pass) letTheFileWin() {
	if p.state.clashSince.IsZero() {
		p.state.clashSince = time.Now()
	}
	left := p.replica.Config.PruneAfter - time.Since(p.state.clashSince)
	if p.promote = left <= 0; !p.promote {
		p.wakeIn(left)
	}
	p.problems.add(snapshot.ConditionOverrideIgnored, "DefinedInFile", fmt.Sprintf(
		"The file now defines this pool, so its definition through the API is ignored, and dropped after %s.", p.replica.Config.PruneAfter))
}

func withSafeguards(file *config.File, name string, overrides store.Overrides, now time.Time) config.Pool {
	pool, problems := overrides.ResolveSafeguards(file, name, now)
	if len(problems) > 0 {
		pool, _ = file.Resolve(name, nil) // a file loads only if all its pools resolve
	}
	return pool
}

// safeguardedCount is what a suspension or a cap leaves of a count.
func safeguardedCount(policy scheduler.Policy, count int) int {
	if policy.Suspended {
		return 0
	}
	return min(count, ptr.Deref(policy.MaxNodeCount, count))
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
