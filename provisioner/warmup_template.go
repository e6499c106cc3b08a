package provisioner

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/internal/cluster"
)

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
	for _, volume := range spec.Warmup.Volumes {
		pod.Volumes = append(pod.Volumes, *volume.DeepCopy())
	}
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
