package config

import (
	"slices"
	"time"

	promconfig "github.com/prometheus/common/config"
	"github.com/prometheus/sigv4"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// Pool is one pool, validated and with its defaults filled in.
type Pool struct {
	Name   string
	Policy scheduler.Policy
	// Spec leaves Namespace and Cache.IdleImage empty unless the pool sets them: their defaults are the daemon's.
	// A map or list that the pool does not write is nil, so that a followed workload can supply it.
	Spec provisioner.Spec

	// AutoLeadTime has the daemon measure the lead time. Policy.LeadTime is then the one to use until it has.
	AutoLeadTime bool

	// Limits caps the placeholders' summed requests.
	Limits corev1.ResourceList

	Workload *Workload
	// SizedByPods is set if the pool writes no size, and so takes that of its workload or its sample pod.
	SizedByPods bool
	// KindTolerations is set when Spec.Tolerations are only the compute kind's, so that a workload's add to them.
	KindTolerations bool
	// Percentage is the share of the workload's replicas to keep spare.
	Percentage float64
	// PodSelector picks the real pods; nil leaves that to the workload.
	PodSelector labels.Selector
	// PodNamespaces is where PodSelector looks; empty is the workload's namespace, or else all.
	PodNamespaces []string

	Forecast *Forecast
	Triggers []Trigger
	// Calendars are a WarmPool's own. Here and in Policy they are named POOL/NAME, which sets them apart from all others.
	Calendars map[string]Calendar

	// CostPerHour is the pool's own price of one placeholder, if it has one. Price gives the one in force.
	CostPerHour *float64
	// Prices are the file's, and must not be changed.
	Prices Prices
	Budget Budget
	// Team is the name of one of the file's teams, or empty.
	Team string
}

// LearnsShape reports whether the pool takes its requests and placement from its sample pod.
func (p Pool) LearnsShape() bool { return p.SizedByPods && p.Workload == nil && p.Spec.NeedsShape() }

// SelectedNamespaces are those in which PodSelector looks, sorted, or only "" for all.
func (p *Pool) SelectedNamespaces() []string {
	if len(p.PodNamespaces) == 0 {
		return []string{corev1.NamespaceAll}
	}
	return slices.Sorted(slices.Values(p.PodNamespaces))
}

// Selects reports whether a pod is one of the pool's real pods.
func (p *Pool) Selects(namespace string, pod labels.Labels) bool {
	return p.PodSelector != nil && (len(p.PodNamespaces) == 0 || slices.Contains(p.PodNamespaces, namespace)) && p.PodSelector.Matches(pod)
}

// Workload names the Deployment, StatefulSet, ReplicaSet or CronJob that a pool follows.
type Workload struct {
	Kind string
	// Namespace is empty for the pool's own.
	Namespace string
	Name      string
}

// Endpoint is an HTTP server and the way to reach it.
type Endpoint struct {
	URL        string
	HTTPConfig promconfig.HTTPClientConfig
	// SigV4 is set if requests are to be signed for AWS.
	SigV4 *sigv4.SigV4Config
}

// Forecast predicts a pool's demand from the history of a PromQL query, or of its own pods.
type Forecast struct {
	// OfPods is set if there is no query. PerNode is then 1, and SubtractPods is set.
	OfPods     bool
	Prometheus Endpoint
	Query      string
	// PerNode is the demand that one placeholder's worth serves.
	PerNode  float64
	Quantile float64
	History  time.Duration
	Step     time.Duration
	// Holidays names the calendars whose days are unusual.
	Holidays []string

	// Delay is how late the server's data may be.
	Delay time.Duration
	// AutoDelay has the daemon raise Delay if it finds the data late.
	AutoDelay bool

	// ReactionTime and StabilizationWindow are how long the workload's autoscaler takes to add pods, and waits to remove them.
	ReactionTime, StabilizationWindow time.Duration

	ScaleDownDelay time.Duration
	StaleAfter     time.Duration
	SubtractPods   bool
	ObserveOnly    bool
}

// Trigger is a polled number: an instant query if Query is set, and otherwise a value in a JSON document.
type Trigger struct {
	Name string
	// Endpoint is the Prometheus server, or the document's address.
	Endpoint Endpoint
	Query    string
	// ValueLocation is a GJSON path.
	ValueLocation string

	PerNode float64
	// ActivationThreshold is the value at or below which the trigger asks for nothing.
	ActivationThreshold float64
	Interval            time.Duration
	StaleAfter          time.Duration
	SubtractPods        bool
}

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
	p.pool.SizedByPods = p.pool.Spec.Requests == nil && p.namesRealPods
	p.readNodePool(o)
	p.readPolicy(o)
	p.readLimits(o.get("limits"))
	p.readPlacement(o, kind)
	p.readBackend(o)
	p.readImageCache(o)
	p.readWarmup(o.get("warmup"))
	p.readPodSettings(o)
	o.get("forecast").fields(p.readForecast)
	triggers := unique{}
	p.pool.Triggers = objectsOf(o.get("triggers").upTo(maxTriggers), func(o *object) Trigger { return p.trigger(o, triggers) })
	p.readMoney(o)
	if p.pool.Spec.Requests == nil && p.pool.Spec.NeedsShape() && !p.profileFailed && !p.namesRealPods {
		o.get("hardwareProfile").problem("the pool does not say how large a placeholder is",
			"add hardwareProfile: {cpu: 4, memory: 8Gi}, or a podSelector or a workload to take the size from")
	}
	return p.pool
}
