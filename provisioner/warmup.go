package provisioner

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/internal/cluster"
)

// timeoutGrace is how long a step that is past its timeout is reported before its pod is replaced. It serves as the back-off.
const timeoutGrace = time.Minute

// longestAttempt ends a step that has no timeout. It is time to fetch 700 GB at 100 MB a second.
const longestAttempt = 2 * time.Hour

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
	return errors.Join(err, w.r.removePods(ctx, stale))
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
	return p.Progress.Running && w.reached(p.Progress.Since.Add(cmp.Or(w.timeout(p), longestAttempt)+by))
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
		failure.Cause = fmt.Sprintf("timed out after %s", cmp.Or(w.timeout(p), longestAttempt))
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

// warmupTemplate runs the steps as init containers, so the kubelet keeps their order and retries them with a back-off.
// The pod then idles, as the record that its node is done. It is not the cache pod, which pulls meanwhile, and is replaced by a refresh.
func warmupTemplate(owner Owner, spec Spec) corev1.PodTemplateSpec {
	template := nodeTemplate(owner, spec, RoleWarmup)
	pod := &template.Spec
	addIdleProgram(pod, spec.Cache)
	pod.Containers = []corev1.Container{idleContainer(idleVolume, spec.Cache)}
	var names []string
	for _, step := range spec.Warmup.Steps {
		names = append(names, step.Container.Name)
		pod.InitContainers = append(pod.InitContainers, step.render(spec.Cache))
	}
	pod.Volumes = append(pod.Volumes, spec.Warmup.Volumes...)
	// The kubelet makes a host path as root, so the default user could not write there. Each step runs as its image's user.
	if slices.ContainsFunc(spec.Warmup.Volumes, func(v corev1.Volume) bool { return v.HostPath != nil }) {
		security := spec.PodSecurity
		security.Dropped = slices.Concat(security.Dropped, []string{"runAsUser", "runAsGroup", "runAsNonRoot"})
		pod.SecurityContext = security.merged()
	}
	template.Annotations[cluster.AnnotationSteps] = strings.Join(names, ",")
	template.Annotations[annotationStepsHash] = spec.Warmup.hash()
	return template
}

func (s WarmupStep) render(cache ImageCache) corev1.Container {
	c := *s.Container.DeepCopy()
	if len(c.Resources.Requests)+len(c.Resources.Limits) == 0 {
		c.Resources.Requests = sized(cache.Resources).Requests // the cache's limits are for a program that does nothing
		maps.DeleteFunc(c.Resources.Requests, func(_ corev1.ResourceName, amount resource.Quantity) bool { return amount.IsZero() })
	}
	c.Resources = sized(c.Resources)
	c.TerminationMessagePolicy = cmp.Or(c.TerminationMessagePolicy, corev1.TerminationMessageFallbackToLogsOnError)

	asksForGPU := slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return v.Name == visibleGPUs })
	for name := range c.Resources.Requests {
		asksForGPU = asksForGPU || strings.HasPrefix(string(name), "nvidia.com/")
	}
	if !asksForGPU {
		c.Env = append(c.Env, corev1.EnvVar{Name: visibleGPUs, Value: "void"})
	}

	security := cmp.Or(c.SecurityContext, &corev1.SecurityContext{})
	// Kubernetes refuses to combine more rights with a ban on gaining them.
	if security.Capabilities == nil && (security.Privileged == nil || !*security.Privileged) {
		security.Capabilities = &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}
		security.AllowPrivilegeEscalation = cmp.Or(security.AllowPrivilegeEscalation, new(false))
	}
	if isRoot(security.RunAsUser) {
		security.RunAsNonRoot = cmp.Or(security.RunAsNonRoot, new(false))
	}
	c.SecurityContext = security

	// An image's own entry point is not known here. The daemon ends such a step instead, by replacing its pod.
	if s.Timeout > 0 && len(c.Command) > 0 {
		c.Command = append([]string{idlePath, "timeout", s.Timeout.String()}, c.Command...)
		c.VolumeMounts = append(c.VolumeMounts, corev1.VolumeMount{Name: idleVolume, MountPath: idleDir, ReadOnly: true})
	}
	return c
}

// hash covers only what the user wrote, timeouts aside, so that no upgrade of Forewarm runs a finished step again.
func (w Warmup) hash() string {
	work := corev1.PodSpec{Volumes: w.Volumes}
	for _, step := range w.Steps {
		work.Containers = append(work.Containers, step.Container)
	}
	encoded, _ := json.Marshal(work) // unlike protobuf, it leaves out the fields that a later Kubernetes adds
	return shortHash(encoded)
}
