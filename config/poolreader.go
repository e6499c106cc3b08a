package config

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/provisioner"
)

const (
	maxImages                 = 100
	maxPercentage             = 1000
	defaultAutoBreakerPercent = 50
)

// poolReader builds one Pool. Later fields depend on earlier ones, such as a floor on the pod selector.
type poolReader struct {
	file *File
	pool Pool
	// These spare the user a second report of one mistake.
	profileFailed, namesRealPods bool
}

func (f *File) readPool(o *object, name string) Pool {
	p := poolReader{file: f, pool: Pool{Name: name, Spec: provisioner.Spec{Name: name}}}
	kind := p.readProfile(o.get("hardwareProfile"))
	p.readRealPods(o)
	p.readNodePool(o)
	p.readPolicy(o)
	p.readLimits(o.get("limits"))
	p.readPlacement(o, kind)
	p.readBackend(o)
	p.fitBackend(o)
	p.readImageCache(o)
	p.readWarmup(o.get("warmup"))
	p.readPodSettings(o)
	o.get("forecast").fields(p.readForecast)
	p.readTriggers(o.get("triggers"))
	p.readMoney(o)
	if p.pool.Spec.Requests == nil && p.pool.Spec.Backend != provisioner.BackendNodePool && !p.profileFailed && !o.get("workload").set() && !p.pool.Spec.DisablePlaceholders {
		o.get("hardwareProfile").problem("the pool does not say how large a placeholder is",
			"add hardwareProfile: {cpu: 4, memory: 8Gi}, or a workload to follow")
	}
	return p.pool
}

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

func (p *poolReader) readBackend(o *object) {
	spec := &p.pool.Spec
	backend, strategy := o.get("backend"), o.get("provisioningStrategy")
	spec.PauseImage = o.get("pauseImageUrl").image()
	spec.DisablePlaceholders = o.get("disableCapacityPreprovisionerDeployment").flag()
	spec.Backend = provisioner.BackendDeployment
	if backend.set() {
		spec.Backend = provisioner.Backend(backend.oneOf(provisioner.BackendNames()...))
	}
	switch {
	case spec.Backend == provisioner.BackendCapacityBuffer, spec.Backend == "":
		spec.ProvisioningStrategy = strategy.text()
	case backend.overridden() && !strategy.overridden():
		// An override may leave the buffer without also having to remove the file's strategy.
	default:
		strategy.refused("applies only to backend: capacityBuffer", "set that backend, or remove it")
	}
}

func (p *poolReader) readImageCache(o *object) {
	cache := &p.pool.Spec.Cache
	if cache.Images = o.get("images").words(value.image); len(cache.Images) > maxImages {
		o.get("images").problem(fmt.Sprintf("has %d items", len(cache.Images)), fmt.Sprintf("keep at most %d", maxImages))
	}
	cache.IdleImage = o.get("imagePullerImageUrl").image()
	cache.OnPlaceholders = o.get("imageCacheOnPausePods").flag()
	cache.DisableDaemonSet = o.get("disableDaemonSetImageCache").flag()
	cache.DegradedAfter = o.get("degradedAfter").duration(10*time.Minute, time.Second, week)
	cache.BreakerOpen = o.get("circuitBreakerEnabled").flag()
	if interval := o.get("imageRefreshInterval"); !interval.switchedOff() {
		if cache.RefreshInterval = interval.duration(0, 0, year); cache.RefreshInterval > 0 && cache.RefreshInterval < time.Second {
			interval.problem("is shorter than a second", "write a duration such as 6h, or off")
		}
	}
	breaker := o.get("autoCircuitBreaker")
	if !breaker.is(mapNode) {
		if breaker.flag() {
			cache.AutoBreakerPercent = defaultAutoBreakerPercent
		}
		return
	}
	breaker.fields(func(o *object) {
		cache.AutoBreakerPercent = ptr.Deref(o.get("degradedPercent").percent().integer(1, 100), defaultAutoBreakerPercent)
	})
}
