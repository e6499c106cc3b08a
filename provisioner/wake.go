package provisioner

import "cmp"

// poolsOnNodes names the pools whose capacity is free room. If the size of a node has changed, it adds those that fill nodes.
func (r *Reconciler) poolsOnNodes(resized bool) (pools []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for pool, usesFreeRoom := range r.onNodes {
		if usesFreeRoom || resized {
			pools = append(pools, pool)
		}
	}
	return pools
}

func (r *Reconciler) wake(pools ...string) {
	for _, pool := range pools {
		if pool != "" {
			r.options.Changed(pool)
		}
	}
}

func (r *Reconciler) wakeAll() { r.wake(r.poolsWhere(func(*history) bool { return true })...) }

// wakeStem wakes the pools that could have an object with this stem.
func (r *Reconciler) wakeStem(stem string) {
	if stem != "" {
		r.wake(r.poolsWhere(func(h *history) bool { return h.stem == stem })...)
	}
}

func (r *Reconciler) poolsWhere(concerned func(*history) bool) (pools []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for pool, h := range r.known {
		if concerned(h) {
			pools = append(pools, pool)
		}
	}
	return pools
}

func (r *Reconciler) objectChanged(before, after *object) {
	o := cmp.Or(after, before)
	if before != nil && after != nil && after.scaledBy != "" && after.state.replicas != before.state.replicas {
		r.noteReset(o.pool, after.scaledBy)
	}
	if !o.isForeign() {
		r.wake(o.pool)
	}
	// Only these changes can begin or end another pool's name conflict.
	if before == nil || after == nil || before.pool != after.pool || before.foreign != after.foreign {
		r.wakeStem(stem(o.Name))
	}
}

func (r *Reconciler) podChanged(before, after *pod) {
	if after == nil && before.preempted && before.role == RolePlaceholder {
		if h := r.historyOf(before.pool); h != nil {
			h.preemptions.Add(1)
		}
	}
	if before != nil && (after == nil || after.pool != before.pool) {
		r.wake(before.pool)
	}
	if after != nil {
		r.wake(after.pool)
	}
}
