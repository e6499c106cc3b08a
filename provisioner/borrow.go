package provisioner

import (
	"context"
	"errors"
	"iter"
	"slices"
)

// A borrower is a backend that keeps the count of an object which the user owns. Such an object is released, never deleted.
type borrower interface {
	// attach comes before any other call.
	attach(r *Reconciler)
	// borrowed gives the objects that this installation's pools keep.
	borrowed() []borrowed
	count(id objectID) int
	lower(ctx context.Context, held borrowed, count int, reason string) error
	release(ctx context.Context, held borrowed) error
}

type borrowed struct {
	objectID
	pool string
}

// borrowedBy gives a pool's borrowed objects, or with "" those of all pools.
func (r *Reconciler) borrowedBy(pool string) iter.Seq2[borrower, borrowed] {
	return func(yield func(borrower, borrowed) bool) {
		for _, b := range r.borrowers {
			for _, held := range b.borrowed() {
				if (pool == "" || held.pool == pool) && !yield(b, held) {
					return
				}
			}
		}
	}
}

// release gives back a pool's borrowed objects, except those that it still wants.
func (r *Reconciler) release(ctx context.Context, pool string, wanted ...objectID) error {
	var errs []error
	for b, held := range r.borrowedBy(pool) {
		if !slices.Contains(wanted, held.objectID) {
			errs = append(errs, b.release(ctx, held))
		}
	}
	return errors.Join(errs...)
}
