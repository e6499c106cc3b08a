package config

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

const maxPercentage = 1000

func (p *poolReader) readRealPods(o *object) {
	workload, selector, percentage := o.get("workload"), o.get("podSelector"), o.get("percentage")
	p.namesRealPods = workload.set() || selector.set()
	workload.fields(func(o *object) {
		p.pool.Workload = &Workload{
			Kind:      o.get("kind").required("add Deployment, StatefulSet or ReplicaSet").oneOf("Deployment", "StatefulSet", "ReplicaSet"),
			Namespace: o.get("namespace").namespace(),
			Name:      o.get("name").required("add the workload's name").objectName(),
		}
	})
	p.pool.PodSelector = readPodSelector(selector)
	p.pool.PodNamespaces = o.get("podNamespaces").words(value.namespace)
	p.pool.Percentage = percentage.percent().number(0, func(n float64) bool { return n >= 0 && n <= maxPercentage }, "write a percentage from 0 to 1000")
	if p.pool.Percentage > 0 && !workload.set() {
		percentage.problem("needs a workload to take a share of", "add workload: {kind: Deployment, name: ...}")
	}
}

func (p *poolReader) needRealPods(v value) {
	if !p.namesRealPods {
		v.problem("counts real pods, but the pool does not say which", "add a podSelector or a workload to the pool")
	}
}

func readPodSelector(v value) labels.Selector {
	if !v.is(mapNode) {
		selector, _ := parsed(v, parseSelector)
		return selector
	}
	var written metav1.LabelSelector
	before := len(v.reader.problems)
	v.fields(func(o *object) {
		written.MatchLabels = o.get("matchLabels").labels()
		written.MatchExpressions = listOf(o.get("matchExpressions"), func(v value) metav1.LabelSelectorRequirement {
			r := readRequirement(v, value.labelKey, value.labelValue, "In", "NotIn", "Exists", "DoesNotExist")
			return metav1.LabelSelectorRequirement{Key: r.Key, Operator: metav1.LabelSelectorOperator(r.Operator), Values: r.Values}
		})
	})
	if len(v.reader.problems) > before {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&written)
	v.failed(err)
	return selector
}

func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(text)
	if err != nil {
		return nil, mistake{quoted(text) + " is not a label selector", `write it as for kubectl -l, such as "app=shop,tier in (web,api)"`}
	}
	return selector, nil
}
