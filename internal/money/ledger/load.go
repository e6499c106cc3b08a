package ledger

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/provisioner"
)

// Start watches the ledger's ConfigMaps until ctx ends. Observe nothing until Loaded returns nil.
// LastAlive is the latest time at which a daemon may have run before this one; zero is unknown.
func (l *Ledger) Start(ctx context.Context, lastAlive time.Time) (loaded func() error) {
	running := watch.Start(ctx, watch.Options[*corev1.ConfigMap, *document]{
		Client: l.options.Client.CoreV1().RESTClient(), Resource: "configmaps", Namespace: l.options.Namespace,
		Labels:  provisioner.LabelInstance + "=" + l.options.Instance + "," + Label,
		Example: &corev1.ConfigMap{},
		Trim:    func(configMap *corev1.ConfigMap) *document { return decode(configMap, l.options.Instance) },
		Put:     func(d *document) { l.receive(d, true) },
		Remove:  func(d *document) { l.receive(d, false) },
	})
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lastAlive, l.watchProblem = clamp(lastAlive, time.Unix(0, 0), l.now()), running.Problem
	return running.Problem
}

// receive takes a version of a ConfigMap, or its deletion, unless a later version is known.
func (l *Ledger) receive(d *document, exists bool) {
	if d.shard < 0 {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	switch s := l.shards[d.shard]; {
	case !d.isCurrent():
		l.receiveMonth(s, d, exists)
	case s.writing:
		s.delayed = append(s.delayed, func() { l.receiveCurrent(s, d, exists) })
	default:
		l.receiveCurrent(s, d, exists)
	}
}

func (l *Ledger) receiveMonth(s *shard, d *document, exists bool) {
	if d.compare(s.months[d.month]) < 0 {
		return
	}
	if exists {
		s.months[d.month] = d
	} else {
		delete(s.months, d.month)
	}
	l.revision++
}

func (l *Ledger) receiveCurrent(s *shard, d *document, exists bool) {
	switch order := d.compare(s.current); {
	case order < 0, order == 0 && exists:
		return
	case !exists:
		// The leader writes it again from memory.
		s.current = nil
		s.touch(l.now())
	default:
		if s.current = d; d.err == nil {
			l.reload(s)
		}
	}
	l.revision++
}

// compare orders two versions of one ConfigMap. It is positive if there is no other, or no telling.
func (d *document) compare(other *document) int {
	if other != nil {
		if order, err := resourceversion.CompareResourceVersion(d.ResourceVersion, other.ResourceVersion); err == nil {
			return order
		}
	}
	return 1
}

// reload takes the stored accounts, and lays on them what this process has seen and they lack.
func (l *Ledger) reload(s *shard) {
	now := l.now()
	s.accounts, s.changedAt = map[string]*account{}, time.Time{}
	for pool, stored := range s.current.accounts {
		s.accounts[pool] = stored.clone()
	}
	for pool, w := range s.watched {
		if w.last.Known {
			l.meter(pool, w.last, time.Time{}, now)
		}
		unstored := w.unstored
		w.unstored = nil
		for _, start := range unstored {
			if a := s.accounts[pool]; a != nil && !a.Counted.has(start.Start) {
				s.bookStart(pool, start, now)
			}
		}
	}
}
