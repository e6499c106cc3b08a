package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/forewarm/forewarm/internal/cluster"
)

// timeoutGrace is how long a step that is past its timeout is reported before its pod is replaced. It serves as the back-off.
const timeoutGrace = time.Minute

// warmupSteps is the part of a view that runs the pool's steps on its nodes.
type warmupSteps struct {
	*view
	// daemonSet is nil if it is missing or not wanted, and may be foreign.
	daemonSet *object
	pods      []*cluster.Pod
	// current has, by node, the pod that runs the steps as they are written at present.
	current map[string]*cluster.Pod
}

func newWarmupSteps(v *view, daemonSet *object, pods []*cluster.Pod) *warmupSteps {
	w := &warmupSteps{view: v, daemonSet: daemonSet, pods: pods}
	if len(pods) > 0 {
		hash := v.spec.Warmup.hash()
		w.current = make(map[string]*cluster.Pod, len(pods))
		for _, p := range pods {
			if p.Annotations[annotationStepsHash] == hash && !p.Finished() {
				w.current[p.Node] = p
			}
		}
	}
	return w
}

func (s Spec) warmupID() objectID { return objectID{kindDaemonSet, s.Namespace, s.warmupName()} }

// allowedFor is how long a cache pod or a warm-up pod may take in all.
func (s Spec) allowedFor(role string) time.Duration {
	allowed := s.Cache.degradedAfter()
	if role == RoleWarmup {
		for _, step := range s.Warmup.Steps {
			allowed += step.Timeout
		}
	}
	return allowed
}

// doneOn reports whether every step has succeeded on a node, or the pool has none.
func (w *warmupSteps) doneOn(node string) bool {
	p := w.current[node]
	return !w.spec.warmsUp() || p != nil && p.Progress.Done
}

// finishedAt is zero for a node that is not done, and for a pool with no steps.
func (w *warmupSteps) finishedAt(node string) time.Time {
	if p := w.current[node]; p != nil && p.Progress.Done {
		return p.Progress.Since
	}
	return time.Time{}
}

func (w *warmupSteps) apply(ctx context.Context) error {
	if !w.spec.warmsUp() {
		return nil
	}
	want := renderWarmup(w.r.options.Owner, w.cache.safeSpec())
	want.Spec.Template.Spec.Tolerations = w.cache.tolerations()
	stored, err := w.scope.daemonSets.converge(ctx, w.daemonSet, want)
	wantHash := want.Spec.Template.Annotations[annotationSpecHash]
	if !cmp.Or(stored, w.daemonSet).recreates(wantHash) {
		return err
	}
	// A pod that has done the present steps stays, whatever else has changed.
	stale := slices.DeleteFunc(slices.Clone(w.pods), func(p *cluster.Pod) bool {
		return p == w.current[p.Node] && p.Progress.Done || p.Annotations[annotationSpecHash] == wantHash && !w.ranOver(p, timeoutGrace)
	})
	return errors.Join(err, inParallel(stale, func(p *cluster.Pod) error { return w.r.removePod(ctx, p) }))
}

// timeout is that of the step that a pod is at, or zero.
func (w *warmupSteps) timeout(p *cluster.Pod) time.Duration {
	if i := slices.IndexFunc(w.spec.Warmup.Steps, func(s WarmupStep) bool { return s.Container.Name == p.Progress.Step }); i >= 0 {
		return w.spec.Warmup.Steps[i].Timeout
	}
	return 0
}

// ranOver reports a step that is still running so long after its timeout.
func (w *warmupSteps) ranOver(p *cluster.Pod, by time.Duration) bool {
	timeout := w.timeout(p)
	return timeout > 0 && p.Progress.Running && w.reached(p.Progress.Since.Add(timeout+by))
}

// overdue reports a pod that has taken too long. A step's first attempt has until its timeout, if it has one.
func (w *warmupSteps) overdue(p *cluster.Pod) bool {
	switch progress := p.Progress; {
	case progress.Done:
		return false
	case progress.Failure != "":
		return w.reached(w.overdueAt(p))
	case progress.Running && w.timeout(p) > 0:
		return w.ranOver(p, 0)
	default:
		return w.reached(progress.Since.Add(w.spec.Cache.degradedAfter()))
	}
}

// overdueOn is false while a node's pod is being replaced.
func (w *warmupSteps) overdueOn(node string) bool {
	p := w.current[node]
	return p != nil && w.overdue(p)
}

// failures says what keeps a pod's steps from finishing. For an overdue pod it always says something.
func (w *warmupSteps) failures(p *cluster.Pod) []CacheFailure {
	progress, overdue := p.Progress, w.overdue(p)
	failure := CacheFailure{Node: p.Node, Step: progress.Step}
	switch {
	case progress.Done:
		return nil
	case w.ranOver(p, 0):
		failure.Cause = fmt.Sprintf("timed out after %s", w.timeout(p))
	case progress.Failure != "":
		failure.Cause = progress.Failure
	case progress.Running && overdue:
		failure.Cause = fmt.Sprintf("still running after %s; give it a timeout if it needs longer", w.spec.Cache.degradedAfter())
	case progress.Running:
		return nil
	default:
		failures := w.startFailures(p, w.r.eventsAbout(p), overdue)
		for i := range failures {
			failures[i].Step = progress.Step
		}
		return failures
	}
	return []CacheFailure{failure}
}

func (w *warmupSteps) report(cache *CacheStatus) {
	for _, p := range w.pods {
		if p != w.current[p.Node] || p.Progress.Done {
			continue
		}
		w.ranOver(p, timeoutGrace) // for the time of its replacement
		if len(cache.Failures) < maxFailures {
			cache.add(w.failures(p)...)
		}
		if progress := p.Progress; len(cache.Steps) < maxFailures {
			cache.Steps = append(cache.Steps, StepStatus{
				Node: p.Node, Step: progress.Step, Number: progress.Number, Of: progress.Of, State: progress.State(), Since: progress.Since.UTC(),
			})
		}
	}
}
