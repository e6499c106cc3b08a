package daemon

import (
	"fmt"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
)

// reload swaps in a changed file, or keeps the last good one.
func (d *Daemon) reload(file *config.File, err error) {
	first := !d.watching
	d.watching = true
	if err == nil && file.Namespace != d.options.Config.Namespace && file.Namespace != "" && file.Namespace != d.options.Namespace {
		err = fmt.Errorf("%s: namespace is now %s, but the daemon runs in %s; restart it to move", d.options.ConfigPath, file.Namespace, d.options.Namespace)
	}
	if err != nil {
		d.log.Error("keeping the last good configuration", "error", err)
		d.Board.UpdateDaemon(func(state *snapshot.Daemon) {
			state.ConfigError = err
			state.ReloadFailures++
		})
		return
	}
	d.sources.Calendars.Set(file.Calendars)
	d.Board.UpdateDaemon(func(state *snapshot.Daemon) {
		state.Config, state.ConfigError, state.ConfigLoadedAt = file, nil, d.options.Now()
		if !first {
			state.Reloads++
			d.log.Info("configuration reloaded", "pools", len(file.PoolNames()))
		}
	})
	d.queueAll()
}
