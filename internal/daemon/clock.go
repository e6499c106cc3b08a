package daemon

import (
	"context"
	"time"
)

// sleep reports whether the whole time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// watchClock decides afresh after the wall clock is stepped or the machine wakes, since timers count elapsed time.
func (d *Daemon) watchClock(ctx context.Context) {
	const tolerance = 100 * time.Millisecond
	wall, elapsed := d.options.Now().Round(0), time.Now()
	for sleep(ctx, time.Second) {
		if step := d.options.Now().Round(0).Sub(wall) - time.Since(elapsed); step.Abs() > tolerance {
			d.log.Warn("the clock was stepped", "by", step.Round(time.Millisecond))
			wall, elapsed = d.options.Now().Round(0), time.Now()
			d.queueAll()
		}
	}
}
