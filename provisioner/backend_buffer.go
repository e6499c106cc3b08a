package provisioner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/forewarm/forewarm/internal/condition"
)

// BackendCapacityBuffer holds capacity with a CapacityBuffer, for which the autoscaler keeps room free.
const BackendCapacityBuffer Backend = "capacityBuffer"

const (
	kindPodTemplate = "PodTemplate"
	kindBuffer      = "CapacityBuffer"
	// bufferGrace is how long an autoscaler gets to notice a new buffer.
	bufferGrace = time.Minute
)

type bufferBackend struct{}

func (bufferBackend) render(into *Objects, owner Owner, spec Spec, count int) {
	into.PodTemplate, into.CapacityBuffer = renderPodTemplate(owner, spec).DeepCopy(), renderBuffer(owner, spec, count)
}

func (bufferBackend) objects(spec Spec) []objectID {
	return []objectID{{kindBuffer, spec.Namespace, spec.placeholderName()}, {kindPodTemplate, spec.Namespace, spec.placeholderName()}}
}

func (b bufferBackend) applyCount(ctx context.Context, v *view, target Target) error {
	api := v.scope.bufferAPI.Load()
	if api.absent != nil {
		return nil
	}
	// A new buffer may point neither at nothing nor at someone else's template.
	if v.main == nil {
		if template, err := b.applyTemplate(ctx, v, api); !template.writable() {
			return err
		}
	}
	want := renderBuffer(v.r.options.Owner, v.spec, target.Count)
	want.SetAPIVersion(api.buffers.APIVersion)
	return v.writeCount(ctx, api.buffers, want, target.Reason)
}

func (b bufferBackend) applyUpkeep(ctx context.Context, v *view, _ Target) (err error) {
	if api := v.scope.bufferAPI.Load(); api.absent == nil && v.main != nil {
		_, err = b.applyTemplate(ctx, v, api)
	}
	return err
}

func (b bufferBackend) applyTemplate(ctx context.Context, v *view, api *bufferAPI) (*object, error) {
	live := v.find(b.objects(v.spec)[1])
	stored, err := api.templates.converge(ctx, live, renderPodTemplate(v.r.options.Owner, v.spec))
	return cmp.Or(stored, live), err
}

func (b bufferBackend) observe(v *view, status *Status) (map[string]int, []nodeTiming) {
	room := v.freeRoom(status.DesiredPods)
	warmByZone, timings := v.observeRoom(room, status)
	b.report(v, status)
	if condition.Short.In(status.Conditions) != nil || condition.BackendUnavailable.In(status.Conditions) != nil {
		v.history.timings.nothingLaunching()
	}
	return warmByZone, timings
}

func (bufferBackend) report(v *view, status *Status) {
	if absent := v.scope.bufferAPI.Load().absent; absent != nil {
		backendProblem(absent).AddTo(&status.Conditions)
		return
	}
	if !v.main.writable() {
		return
	}
	report := *v.main.buffer
	report.Conditions = slices.Clone(report.Conditions)
	status.Buffer = &report
	if status.DesiredPods == 0 {
		return // autoscalers call an empty buffer not ready
	}
	ready := meta.FindStatusCondition(report.Conditions, "ReadyForProvisioning")
	limited := meta.FindStatusCondition(report.Conditions, "LimitedByQuotas")
	switch {
	case report.Replicas == nil && len(report.Conditions) == 0 && v.reached(v.main.CreationTimestamp.Add(bufferGrace)):
		status.raise(condition.BackendNoController,
			"nothing acts on the CapacityBuffer: turn on Karpenter's CapacityBuffer feature gate, or Cluster Autoscaler's "+
				"--capacity-buffer-controller-enabled and --capacity-buffer-pod-injection-enabled")
	case ready != nil && ready.Status == metav1.ConditionFalse:
		status.raise(condition.BackendRejected, ready.Reason+": "+ready.Message)
	case limited != nil && limited.Status == metav1.ConditionTrue:
		status.raise(condition.ShortQuota, limited.Message)
	}
}

func (bufferBackend) inspect(_ context.Context, options Options, _ Spec, want *Objects, found *Inspection) error {
	resource, err := discoverBuffers(options)
	switch {
	case err == nil:
		want.CapacityBuffer.SetAPIVersion(resource.GroupVersion().String())
		return nil
	case errors.Is(err, errNoCRD), errors.Is(err, errClusterScoped):
		found.Backend, err = backendProblem(err), nil
	}
	want.CapacityBuffer = nil
	return err
}

func renderPodTemplate(owner Owner, spec Spec) *corev1.PodTemplate {
	return &corev1.PodTemplate{
		TypeMeta:   podTemplateType,
		ObjectMeta: owner.poolMeta(spec, spec.placeholderName()),
		Template:   placeholderTemplate(owner, spec),
	}
}

func renderBuffer(owner Owner, spec Spec, count int) *unstructured.Unstructured {
	fields := map[string]any{"podTemplateRef": map[string]any{"name": spec.placeholderName()}, "replicas": int64(count)}
	if spec.ProvisioningStrategy != "" {
		fields["provisioningStrategy"] = spec.ProvisioningStrategy
	}
	metadata, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(new(owner.poolMeta(spec, spec.placeholderName()))) // it holds only strings
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": bufferGroup + "/" + bufferVersions[0], "kind": kindBuffer, "metadata": metadata, "spec": fields,
	}}
}

func bufferStatusOf(live *unstructured.Unstructured) *BufferStatus {
	status := &BufferStatus{}
	fields, _ := live.Object["status"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, status); err != nil {
		status = &BufferStatus{} // a status in some other form is as good as none
	}
	status.APIVersion = live.GetAPIVersion()
	if status.Conditions == nil {
		status.Conditions = []metav1.Condition{}
	}
	return status
}
