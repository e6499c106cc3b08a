package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// writeTimeout ends a batch before Alertmanager and most other clients give up.
const writeTimeout = 8 * time.Second

var (
	// ErrUnavailable is a change that the cluster did not confirm. It may still have been stored.
	ErrUnavailable = errors.New("the cluster could not store the change")
	// ErrReadOnly is any change in a dry run.
	ErrReadOnly = errors.New("the daemon runs with --dry-run and stores nothing")

	errConflict = fmt.Errorf("%w: other writers kept changing the record", ErrUnavailable)
)

type change struct {
	ctx     context.Context
	edit    func(*Record) error
	refusal error
	done    chan error
}

// Update applies edit to the pool's current record, and returns nil once the result is stored. An error from edit
// is returned as it is, and stores nothing. Edit runs on another goroutine, and may run more than once.
//
// Changes to one pool are batched, because separate writers of one ConfigMap starve each other.
func (s *Store) Update(ctx context.Context, pool string, edit func(*Record) error) error {
	if s.options.ReadOnly || s.options.Client == nil {
		return ErrReadOnly
	}
	next := &change{ctx: ctx, edit: edit, done: make(chan error, 1)}
	s.mu.Lock()
	_, running := s.waiting[pool]
	s.waiting[pool] = append(s.waiting[pool], next)
	s.mu.Unlock()
	if !running {
		go s.drain(pool)
	}
	select {
	case err := <-next.done:
		return err
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
}

func (s *Store) drain(pool string) {
	for {
		s.mu.Lock()
		batch := s.waiting[pool]
		if len(batch) == 0 {
			delete(s.waiting, pool)
			s.mu.Unlock()
			return
		}
		s.waiting[pool] = nil
		s.mu.Unlock()
		s.commit(pool, batch)
	}
}

func (s *Store) commit(pool string, batch []*change) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	err := s.swap(ctx, pool, batch)
	for ctx.Err() == nil && errors.Is(err, errConflict) {
		// The other replica won. A random pause keeps the two from colliding in step.
		time.Sleep(rand.N(10 * time.Millisecond))
		err = s.swap(ctx, pool, batch)
	}
	for _, change := range batch {
		change.done <- cmp.Or(err, change.refusal)
	}
}

// swap is one compare-and-swap. It reads past the watch, so that a refusal never rests on an old record.
func (s *Store) swap(ctx context.Context, pool string, batch []*change) error {
	configMap, record, err := s.fetch(ctx, pool)
	if err != nil {
		return err
	}
	before := draft{record: record}
	if before.data, err = encode(record, configMap.Data); err != nil {
		return err
	}
	after, err := before.with(batch...)
	if errors.Is(err, ErrTooLarge) {
		// Measuring after each change is slow, so it is done only to find the ones to refuse.
		after, err = before, nil
		for _, change := range batch {
			if next, refusal := after.with(change); refusal != nil {
				change.refusal = refusal
			} else {
				after = next
			}
		}
	}
	if err != nil || maps.Equal(before.data, after.data) {
		return err
	}

	configMap.Data = after.data
	_, err = s.records.Swap(ctx, configMap)
	switch existed := configMap.ResourceVersion != ""; {
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err), existed && apierrors.IsNotFound(err):
		return errConflict
	case err != nil:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	s.options.Changed(pool)
	return nil
}

// A draft is a record that has not been stored yet, with its stored form.
type draft struct {
	record Record
	data   map[string]string
}

// with applies the changes, and notes the refusal of each. It fails if the result does not fit.
func (d draft) with(changes ...*change) (next draft, err error) {
	next.record = d.record
	for _, change := range changes {
		if change.ctx.Err() != nil {
			change.refusal = fmt.Errorf("%w: %w", ErrUnavailable, change.ctx.Err())
			continue
		}
		edited := next.record.clone()
		if change.refusal = change.edit(&edited); change.refusal == nil {
			next.record = edited
		}
	}
	if next.data, err = encode(next.record, d.data); err != nil {
		return next, err
	}
	return next, sizeOf(next.data, next.record.Overrides).check(sizeOf(d.data, d.record.Overrides))
}

// fetch returns the pool's ConfigMap, or a new one that has not been created. It has no owner, so it outlives an uninstall.
func (s *Store) fetch(ctx context.Context, pool string) (*corev1.ConfigMap, Record, error) {
	configMap, item, err := s.records.Fetch(ctx, s.Name(pool))
	switch {
	case apierrors.IsNotFound(err):
		return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.Name(pool), Labels: s.labels(pool)}}, Record{Origin: OriginFile}, nil
	case err != nil:
		return nil, Record{}, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if s.isLabelled(pool, item) {
		s.options.Changed(pool) // the item may be ahead of the watch
	}
	stored := s.stored(pool, item)
	return configMap, stored.Record, stored.Err
}

// Each kind of content may fill a record only so far, which leaves room for the more urgent kinds.
const (
	// maxRequestedBytes bounds holds and ordinary overrides. The leader's memory and the safeguards have the room above it.
	maxRequestedBytes = 1_000_000
	// maxUnstoppedBytes bounds everything but a stop. A stop replaces its like, so a record has at most four.
	maxUnstoppedBytes = maxConfigMapBytes - 8<<10
	maxConfigMapBytes = 1 << 20
)

const (
	maxOverrides = 500
	// maxPatchFields lets one patch drop every override and set as many.
	maxPatchFields = 2 * maxOverrides
	// The deepest field of a pool is at six levels.
	maxPatchDepth = 16
)

// ErrTooLarge is a change for which the record has no room.
var ErrTooLarge = errors.New("the pool's holds and overrides would take more than 1 MB")

// size is a record's bytes, counted once for each limit.
type size struct{ requested, unstopped, all int }

func sizeOf(data map[string]string, overrides Overrides) (s size) {
	// The API server counts only the values.
	for _, text := range data {
		s.all += len(text)
	}
	s.requested = len(data["holds"]) + len(data["overrides"]) - overrides.Safeguards().bytes()
	s.unstopped = s.all - overrides.stops().bytes()
	if len(overrides) > 0 {
		// Leave out the list's opening bracket, or the first stop would count as growth.
		s.requested, s.unstopped = s.requested-1, s.unstopped-1
	}
	return s
}

// check refuses only growth, so a record that is already past a limit can still be stopped or emptied.
func (s size) check(before size) error {
	switch {
	case s.requested > max(maxRequestedBytes, before.requested):
		return ErrTooLarge
	case s.unstopped > max(maxUnstoppedBytes, before.unstopped), s.all > maxConfigMapBytes:
		return fmt.Errorf("%w, with what the leader stores beside them", ErrTooLarge)
	}
	return nil
}

// CheckCount refuses a change that leaves too many overrides. A stop is not counted.
func (o Overrides) CheckCount() error {
	if count := len(o) - len(o.stops()); count > maxOverrides {
		return fmt.Errorf("the pool would have %d overridden fields; the most is %d", count, maxOverrides)
	}
	return nil
}

// stops are the overrides that take a pool to zero.
func (o Overrides) stops() Overrides {
	return slices.DeleteFunc(slices.Clone(o), func(one Override) bool {
		setting := one.Field() + "=" + string(one.Value)
		return setting != "suspended=true" && setting != "maxNodeCount=0"
	})
}

// bytes is what the overrides add to a stored list.
func (o Overrides) bytes() (sum int) {
	for _, one := range o {
		text, _ := json.Marshal(one) // the whole list has just encoded
		sum += len(text) + len(",")
	}
	return sum
}
