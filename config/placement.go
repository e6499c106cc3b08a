package config

import (
	"math"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/provisioner"
)

func (p *poolReader) readPlacement(o *object, kind computeKind) {
	spec := &p.pool.Spec
	spec.Namespace = o.get("namespace").namespace()
	spec.Zones = o.get("zones").words(value.labelValue)
	spec.OnePerNode = o.get("onePerNode").flag() || spec.FillNode
	spec.NodeSelector = Overlay(kind.nodeSelector, o.get("nodeSelector").labels())
	spec.Tolerations = listOf(o.get("tolerations"), readToleration)
	if len(kind.tolerations) > 0 {
		p.pool.KindTolerations = spec.Tolerations == nil
		spec.Tolerations = slices.Concat(kind.tolerations, spec.Tolerations)
	}
	o.get("nodeAffinity").fields(func(o *object) { spec.NodeAffinity = readNodeAffinity(o) })
	spec.ImagePullSecrets = listOf(o.get("imagePullSecrets"), readSecretReference)
	spec.ServiceAccountName = o.get("serviceAccountName").unlessEmpty().objectName()
	spec.PodLabels = readPodLabels(o.get("podLabels"))
	spec.PodAnnotations = readAnnotations(o.get("podAnnotations"))
	spec.PriorityClassName = o.get("priorityClassName").unlessEmpty().objectName()
	spec.SchedulerName = o.get("schedulerName").unlessEmpty().objectName()
}

func readSecretReference(v value) (secret corev1.LocalObjectReference) {
	if !v.is(mapNode) {
		return corev1.LocalObjectReference{Name: v.objectName()}
	}
	v.fields(func(o *object) { secret.Name = o.get("name").required("add the Secret's name").objectName() })
	return secret
}

func readPodLabels(v value) map[string]string {
	labels := v.labels()
	if len(labels) > 0 {
		v.each(func(key string, content value) {
			if strings.HasPrefix(key, "forewarm.io/") || key == provisioner.LabelImagesReady {
				content.problem("is a label that Forewarm sets itself", "remove it")
			}
		})
	}
	return labels
}

func readAnnotations(v value) map[string]string {
	var annotations map[string]string
	if v.is(mapNode) {
		annotations = map[string]string{}
	}
	v.each(func(key string, content value) {
		content.checkedKey(strings.ToLower(key))
		annotations[key] = content.textOrEmpty()
	})
	if apivalidation.ValidateAnnotationsSize(annotations) != nil {
		v.problem("is larger than Kubernetes allows", "keep the annotations under 256 KiB")
	}
	return annotations
}

func readToleration(v value) (t corev1.Toleration) {
	v.fields(func(o *object) {
		key, operator, effect := o.get("key").unlessEmpty(), o.get("operator").unlessEmpty(), o.get("effect").unlessEmpty()
		t.Key, t.Value = key.labelKey(), o.get("value").labelValue()
		t.Operator = corev1.TolerationOperator(operator.oneOf("Equal", "Exists"))
		t.Effect = corev1.TaintEffect(effect.oneOf("NoSchedule", "PreferNoSchedule", "NoExecute"))
		if seconds := o.get("tolerationSeconds").integer(0, math.MaxInt32); seconds != nil {
			t.TolerationSeconds = new(int64(*seconds))
		}
		if t.Operator != corev1.TolerationOpExists {
			key.required("add the taint's key, or operator: Exists to tolerate every taint")
		} else if t.Value != "" {
			o.get("value").problem("does not go with operator: Exists", "remove it, or use operator: Equal")
		}
		if t.Effect != corev1.TaintEffectNoExecute {
			o.get("tolerationSeconds").refused("applies only to effect: NoExecute", "remove it, or set that effect")
		}
	})
	return t
}

func readNodeAffinity(o *object) *corev1.NodeAffinity {
	var affinity corev1.NodeAffinity
	o.get("requiredDuringSchedulingIgnoredDuringExecution").fields(func(o *object) {
		terms := listOf(o.get("nodeSelectorTerms"), readNodeSelectorTerm)
		if len(terms) == 0 {
			o.get("nodeSelectorTerms").problem("has no term, so no node would match", "add a term with matchExpressions")
		}
		affinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
	})
	affinity.PreferredDuringSchedulingIgnoredDuringExecution = listOf(o.get("preferredDuringSchedulingIgnoredDuringExecution"), readPreference)
	return &affinity
}

func readPreference(v value) (preferred corev1.PreferredSchedulingTerm) {
	v.fields(func(o *object) {
		preferred.Weight = int32(ptr.Deref(o.get("weight").required("add a weight from 1 to 100").integer(1, 100), 1))
		preferred.Preference = readNodeSelectorTerm(o.get("preference").required("add a preference with matchExpressions"))
	})
	return preferred
}

func readNodeSelectorTerm(v value) (term corev1.NodeSelectorTerm) {
	v.fields(func(o *object) {
		term.MatchExpressions = listOf(o.get("matchExpressions"), func(v value) corev1.NodeSelectorRequirement {
			return readRequirement(v, value.labelKey, value.labelValue, "In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")
		})
		term.MatchFields = listOf(o.get("matchFields"), readFieldRequirement)
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 {
			o.problem("is empty, so no node would match", "add matchExpressions")
		}
	})
	return term
}

func readFieldRequirement(v value) corev1.NodeSelectorRequirement {
	requirement := readRequirement(v, func(key value) string { return key.oneOf("metadata.name") }, value.objectName, "In", "NotIn")
	if len(requirement.Values) > 1 {
		v.problem("names more than one node", "write one term for each node")
	}
	return requirement
}

// readRequirement serves label selectors too, whose requirements have the same form.
func readRequirement(v value, readKey, readValue func(value) string, operators ...string) (r corev1.NodeSelectorRequirement) {
	v.fields(func(o *object) {
		values := o.get("values")
		r.Key = readKey(o.get("key").required("add the label's key"))
		r.Operator = corev1.NodeSelectorOperator(o.get("operator").required("add one of: " + strings.Join(operators, ", ")).oneOf(operators...))
		r.Values = listOf(values, readValue)
		switch r.Operator {
		case corev1.NodeSelectorOpIn, corev1.NodeSelectorOpNotIn:
			if len(r.Values) == 0 {
				values.problem("is empty", "list at least one value, or use Exists or DoesNotExist")
			}
		case corev1.NodeSelectorOpExists, corev1.NodeSelectorOpDoesNotExist:
			if len(r.Values) > 0 {
				values.problem("does not go with operator: "+string(r.Operator), "remove it, or use In or NotIn")
			}
		case corev1.NodeSelectorOpGt, corev1.NodeSelectorOpLt:
			if _, err := strconv.ParseInt(strings.Join(r.Values, ","), 10, 64); err != nil {
				values.problem("is not one whole number", "give Gt and Lt a single value, such as [4]")
			}
		}
	})
	return r
}
