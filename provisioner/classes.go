package provisioner

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/condition"
)

const (
	// Cluster Autoscaler launches no node for a pod below -10.
	placeholderPriority = -9
	// A cache pod ranked below a workload with the hard affinity would stop that workload from preempting anything.
	imageCachePriority = 1_000_000
)

// A class is a priority class. Its value cannot be changed, and instances share it, so Forewarm only ever creates one.
type class = schedulingv1.PriorityClass

func (r *Reconciler) newClassCache() *watch.Cache[*class] {
	return watch.New(watch.Options[*class, *class]{
		Resource: "priority classes", Source: watch.From(r.options.Client.SchedulingV1().PriorityClasses(), r.options.Client),
		Example: &class{}, Trim: func(live *class) *class { return live }, Group: (*class).GetName,
		Changed: func(_, _ *class) { r.wakeAll() }, StateChanged: r.wakeAll,
	})
}

func (s Spec) usesPlaceholderClass() bool {
	return !s.DisablePlaceholders && s.PriorityClassName == "" && !s.Backend.Traits().WholeNodes
}

func placeholderClass(owner Owner) *class {
	return renderClass(owner, PlaceholderClass, placeholderPriority, "Forewarm's placeholders, which give way to any other pod.")
}

func imageCacheClass(owner Owner) *class {
	return renderClass(owner, ImageCacheClass, imageCachePriority, "Forewarm's image-cache pods, which request nothing and preempt nothing.")
}

func renderClass(owner Owner, name string, value int32, description string) *class {
	return &class{
		TypeMeta:         metav1.TypeMeta{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"},
		ObjectMeta:       owner.meta(name),
		Value:            value,
		PreemptionPolicy: new(corev1.PreemptNever),
		Description:      description,
	}
}

func (r *Reconciler) ensureClass(ctx context.Context, want *class) error {
	exists := func() bool { return len(r.classes.List(want.Name)) > 0 }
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
		r.classes.Wrote(answer)
		return nil
	}
	err = fmt.Errorf("create PriorityClass %s: %w", want.Name, err)
	if apierrors.IsAlreadyExists(err) {
		return unlessWatched(r.classes.Watch, err)
	}
	return err
}

func preempts(c *class) bool {
	return c.PreemptionPolicy == nil || *c.PreemptionPolicy != corev1.PreemptNever
}

// classDanger says why no placeholder may be created under a class, or is "". A class that the user names is the user's to judge.
func (r *Reconciler) classDanger(name string) string {
	found := r.classes.List(name)
	if name != PlaceholderClass || len(found) == 0 {
		return ""
	}
	ours, usual := found[0], int32(0)
	var lower []string
	for _, other := range r.classes.All() {
		if other.GlobalDefault {
			usual = other.Value
		}
		if other.Value < ours.Value {
			lower = append(lower, other.Name)
		}
	}
	switch {
	case ours.Value > usual && preempts(ours):
		return fmt.Sprintf("has the value %d, so placeholders could preempt real pods", ours.Value)
	case ours.Value >= 0 && ours.Value >= usual:
		return fmt.Sprintf("has the value %d, so placeholders would not give way to real pods", ours.Value)
	case preempts(ours) && len(lower) > 0:
		return "lacks preemptionPolicy: Never, so placeholders could preempt pods of the class " + slices.Min(lower)
	}
	return ""
}

// withSafeCount keeps a target at zero while its placeholders would have a dangerous class.
func (r *Reconciler) withSafeCount(target Target, class string) Target {
	if danger := r.classDanger(class); danger != "" {
		target.Count, target.Reason = 0, "PriorityClass "+class+" "+danger
	}
	return target
}

// podClass is "" for a pool that runs no placeholder pods.
func (s Spec) podClass() string {
	if !s.runsPlaceholders() {
		return ""
	}
	return cmp.Or(s.PriorityClassName, PlaceholderClass)
}

func (v *view) reportClass(status *Status) {
	if danger := v.r.classDanger(v.spec.podClass()); danger != "" {
		status.raise(condition.PriorityClassUnsafe, fmt.Sprintf(
			"PriorityClass %s %s. The pool keeps no placeholder until that class is deleted, and Forewarm has made its own", PlaceholderClass, danger))
	}
}

// classDanger says how a cache pod of the pool's own class could evict a real pod, or is "".
func (c *imageCache) classDanger() string {
	found := c.r.classes.List(c.spec.Cache.PriorityClassName)
	if !c.spec.UsesDaemonSet() || len(found) == 0 || !preempts(found[0]) {
		return ""
	}
	own := found[0]
	outranks := func(other *class) bool {
		return other.Value < own.Value && other.Name != c.spec.podClass() && other.Name != PlaceholderClass
	}
	if own.Value <= 0 && !slices.ContainsFunc(c.r.classes.All(), outranks) {
		return ""
	}
	return fmt.Sprintf("PriorityClass %s lacks preemptionPolicy: Never, so a cache pod could evict a real pod. The cache uses %s instead", own.Name, ImageCacheClass)
}

// safeSpec is the pool with a class under which its cache pods evict nothing.
func (c *imageCache) safeSpec() Spec {
	spec := c.spec
	if c.classDanger() != "" {
		spec.Cache.PriorityClassName = ""
	}
	return spec
}
