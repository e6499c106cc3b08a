package provisioner

import (
	"context"
	"errors"
	"slices"
)

// wanted names the objects that a pool should have. If it has placeholders, the first holds their count.
func (r *Reconciler) wanted(spec Spec) (ids []objectID) {
	if !spec.DisablePlaceholders {
		ids = r.backends[spec.Backend.index()].objects(spec)
	}
	if spec.UsesDaemonSet() {
		ids = append(ids, spec.cacheID())
	}
	if spec.warmsUp() {
		ids = append(ids, spec.warmupID())
	}
	return ids
}

// leftovers are the pool's objects of other kinds and namespaces. One whose successor cannot be made is kept,
// and follows the count: a mistyped namespace then neither loses the capacity nor holds it for ever.
func (r *Reconciler) leftovers(spec Spec) (replaced, kept []*object) {
	owned, wanted := r.owned(spec.Name), r.wanted(spec)
	exists := func(id objectID) bool {
		for _, held := range r.borrowedBy(spec.Name) {
			if held.objectID == id {
				return true
			}
		}
		return slices.ContainsFunc(owned, func(o *object) bool { return o.id() == id })
	}
	for _, o := range owned {
		switch isCache := o.Name != spec.placeholderName(); {
		case slices.Contains(wanted, o.id()):
		case o.Name == spec.warmupName():
			replaced = append(replaced, o)
		case isCache && spec.UsesDaemonSet() && !exists(spec.cacheID()), !isCache && !spec.DisablePlaceholders && !exists(wanted[0]):
			kept = append(kept, o)
		default:
			replaced = append(replaced, o)
		}
	}
	return replaced, kept
}

func (r *Reconciler) removeReplaced(ctx context.Context, spec Spec) error {
	errs := []error{r.release(ctx, spec.Name, r.wanted(spec)...)}
	replaced, _ := r.leftovers(spec)
	for _, o := range replaced {
		err := o.in.remove(ctx, o)
		if lostRace(err) {
			err = unlessWatched(o.in.Watch, err)
		}
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}
