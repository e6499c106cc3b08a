package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
)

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
