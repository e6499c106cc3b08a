package ledger

import (
	"maps"
	"slices"
	"time"
)

const (
	// lateStarts is how far out of order starts may be reported, as they are after an outage of the API server.
	lateStarts = 10 * time.Minute
	// roomMaxAge is how long room counts as a placeholder's after it has gone. It is Cluster Autoscaler's time to remove an unneeded node.
	roomMaxAge = 10 * time.Minute
	// tick is the resolution of Kubernetes' timestamps.
	tick = time.Second
)

// Start is a real pod whose first container has started.
type Start struct {
	// ID is short, and tells the pod from the pool's others.
	ID               string
	Node             string
	Created, Started time.Time
	// Worth is the pod's size in placeholders.
	Worth float64
	// NodeReady is when the node could first take pods, and ImagesReady when it first held the pool's images.
	// ImagesReady is zero for a pool with no image cache.
	NodeReady, ImagesReady time.Time
}

// Wait is the time from the pod's creation to its start.
func (s Start) Wait() time.Duration { return max(0, s.Started.Sub(s.Created)) }

// cold allows for a pod that starts at once beside an image cache that is still pulling: it needed none of that.
func (s Start) cold() bool {
	return s.NodeReady.After(s.Created) || s.ImagesReady.After(s.Created) && s.Wait() > tick
}

// counted says which starts are in the totals: all until an instant, and the later ones by id.
type counted struct {
	Until int64            `json:"until"`
	Later map[string]int64 `json:"later,omitempty"`
}

func (c counted) has(start Start) bool {
	_, listed := c.Later[start.ID]
	return listed || start.Started.Unix() <= c.Until
}

func (c *counted) add(start Start) {
	if c.Later == nil {
		c.Later = map[string]int64{}
	}
	c.Later[start.ID] = start.Started.Unix()
}

func (c *counted) closeUntil(unix int64) {
	c.Until = max(c.Until, unix)
	maps.DeleteFunc(c.Later, func(_ string, at int64) bool { return at <= c.Until })
}

// closeBehind forgets the ids of starts that are long before the latest. It goes by the pods' clocks,
// so that starts which nobody has been able to see yet stay open.
func (c *counted) closeBehind(now time.Time) {
	var latest int64
	for _, at := range c.Later {
		latest = max(latest, at)
	}
	c.closeUntil(min(latest, now.Unix()) - int64(lateStarts.Seconds()))
}

// shortened lists at most so many ids. Whoever reads it may miss a late start, but counts none twice.
func (c counted) shortened(most int) counted {
	c.Later = maps.Clone(c.Later)
	if extra := len(c.Later) - most; extra > 0 {
		c.closeUntil(slices.Sorted(maps.Values(c.Later))[extra-1])
	}
	return c
}

// anyNode is the key of room whose node is not known, because it was left while nobody watched.
const anyNode = ""

// vacated is the room that placeholders have left and no pod has taken yet, by node.
type vacated map[string]vacancy

type vacancy struct {
	room float64
	at   time.Time
}

func (v vacated) add(node string, placeholders int, now time.Time) {
	if placeholders > 0 {
		v[node] = vacancy{v[node].room + float64(placeholders), now}
	}
}

func (v vacated) expire(now time.Time) {
	maps.DeleteFunc(v, func(_ string, left vacancy) bool { return now.Sub(left.at) > roomMaxAge })
}

// take reports whether a pod lands in such room. Several small pods share one placeholder's.
func (v vacated) take(start Start) bool {
	const rounding = 1e-6
	for _, node := range []string{start.Node, anyNode} {
		left, found := v[node]
		if !found || start.Worth <= 0 || node == anyNode && start.Created.After(left.at) {
			continue
		}
		if left.room -= start.Worth; left.room > rounding {
			v[node] = left
		} else {
			delete(v, node)
		}
		return true
	}
	return false
}

// WaitBuckets are the upper bounds of a Waits, in seconds.
var WaitBuckets = [...]float64{1, 2, 5, 10, 20, 30, 60, 120, 300, 600, 1800}

// Tally is what this process has counted of a pool. Unlike the days, which a correction may lower, it only rises.
type Tally struct {
	// Spent is what the meter has run up.
	Spent Totals
	// The starts are those that the process has counted as the leader.
	Warm, Cold Waits
	Saved      uint64
}

func (t *Tally) add(start Start, saved bool) {
	waits := &t.Warm
	if start.cold() {
		waits = &t.Cold
	} else if saved {
		t.Saved++
	}
	waits.add(start.Wait())
}

// Waits is a histogram of how long real pods waited.
type Waits struct {
	Count   uint64
	Seconds float64
	// AtMost is cumulative.
	AtMost [len(WaitBuckets)]uint64
}

func (w *Waits) add(wait time.Duration) {
	w.Count++
	w.Seconds += wait.Seconds()
	for i, bound := range WaitBuckets {
		if wait.Seconds() <= bound {
			w.AtMost[i]++
		}
	}
}
