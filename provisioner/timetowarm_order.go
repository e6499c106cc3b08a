package provisioner

import (
	"cmp"
	"slices"
	"time"
)

// A waiter is a placeholder that waits for a new node, or has one that is still to be measured.
type waiter struct {
	name    string
	created time.Time
	// registered is its node's time, or the present if it has none yet.
	registered time.Time
}

// waiters leaves out the placeholders for which no node is on its way.
func (v *view) waiters() (all []waiter) {
	for _, p := range v.placeholders {
		w := waiter{p.Name, p.CreationTimestamp.Time, v.now}
		if n := v.node(p.node); n != nil {
			if w.registered = n.CreationTimestamp.Time; !w.registered.After(w.created) || v.history.warmUps.isJudged(n.Name) {
				continue
			}
		} else if p.unschedulable == nil {
			continue
		}
		if refused, _ := v.r.launchRefused(p); !refused && w.registered.Sub(w.created) <= longestLaunch {
			all = append(all, w)
		}
	}
	return all
}

// inOrder times the first node from the first need, and so on. The scheduler gives a new node to any waiting placeholder,
// so one that is passed over waits for a later launch, and its own wait is longer than any node took.
func (w *warmUps) inOrder(waiters []waiter) map[string]time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	needs := make([]time.Time, len(waiters))
	for i, one := range waiters {
		needs[i] = cmp.Or(w.needed[one.name], one.created)
	}
	slices.SortFunc(needs, time.Time.Compare)
	slices.SortFunc(waiters, func(a, b waiter) int { return cmp.Or(a.registered.Compare(b.registered), a.created.Compare(b.created)) })
	w.needed = map[string]time.Time{}
	for i, one := range waiters {
		w.needed[one.name] = needs[i]
	}
	return w.needed
}
