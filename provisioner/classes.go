package provisioner

import (
	"context"
	"fmt"

	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// A class is a priority class, of which only the existence matters: its value cannot be changed, and instances share it.
type class struct{ metav1.ObjectMeta }

func (c *class) group() string { return c.Name }

func (r *Reconciler) newClassWatcher() *watcher[*class] {
	return newWatcher(r.options.Client.SchedulingV1().PriorityClasses(), watchOptions[*class]{
		what: "priority classes", example: &schedulingv1.PriorityClass{}, clientset: r.options.Client,
		trim: func(live runtime.Object) *class { return &class{identity(live.(manifest))} },
		changed: func(before, _ *class) {
			if before != nil && (before.Name == PlaceholderClass || before.Name == ImageCacheClass) {
				r.wakeAll()
			}
		},
		healthChanged: r.healthChanged,
	})
}

func (r *Reconciler) ensureClass(ctx context.Context, want *schedulingv1.PriorityClass) error {
	exists := func() bool { return len(r.classes.list(want.Name)) > 0 }
	if exists() {
		return nil
	}
	// Pools take turns, so that a thousand of them create the class once.
	select {
	case r.classTurn <- struct{}{}:
		defer func() { <-r.classTurn }()
	case <-ctx.Done():
		return fmt.Errorf("create PriorityClass %s: %w", want.Name, ctx.Err())
	}
	if exists() {
		return nil
	}
	answer, err := r.options.Client.SchedulingV1().PriorityClasses().Create(ctx, want, metav1.CreateOptions{FieldManager: fieldManager})
	if err == nil {
		r.classes.wrote(answer)
		return nil
	}
	err = fmt.Errorf("create PriorityClass %s: %w", want.Name, err)
	if apierrors.IsAlreadyExists(err) {
		return r.classes.lostRace(err)
	}
	return err
}
