package provisioner

import (
	"sync"
	"time"
)

// A clock is the instant of one call. It notes when the call's answer would next change.
type clock struct {
	now time.Time
	// recheckAt is the earliest instant that was asked about and has not come, or zero.
	recheckAt time.Time
}

// reached reports whether an instant has come. If not, the pool is looked at again then.
func (c *clock) reached(instant time.Time) bool {
	if !instant.After(c.now) {
		return true
	}
	c.recheck(instant)
	return false
}

func (c *clock) recheck(at time.Time) {
	if c.recheckAt.IsZero() || at.Before(c.recheckAt) {
		c.recheckAt = at
	}
}

// lasted reports whether a period is under way, and began at least so long ago.
func (c *clock) lasted(since time.Time, length time.Duration) bool {
	return !since.IsZero() && c.reached(since.Add(length))
}

// A period remembers since when something has been true without a break.
type period struct {
	mu    sync.Mutex
	start time.Time
}

// since takes whether it is true now, and gives zero if it is not.
func (p *period) since(isTrue bool, now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !isTrue {
		p.start = time.Time{}
	} else if p.start.IsZero() {
		p.start = now
	}
	return p.start
}
