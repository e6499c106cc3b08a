package provisioner

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Spec is everything about a pool's objects except the count.
type Spec struct {
	// Name is at most 40 lower-case letters and digits, and the objects are named c3pp-NAME.
	// It may also be "namespace.name", with dashes and at most 63 characters. The objects are then named after the second part.
	Name      string
	Namespace string
	// OwnedBy, if set, takes the place of Owner.Reference on this pool's objects. Its target may be in Namespace.
	OwnedBy *metav1.OwnerReference

	// Requests is the size of one placeholder.
	Requests corev1.ResourceList
	// FillNode says that the caller sets Requests from Reconciler.NodeRoom. Changed then follows all nodes.
	FillNode bool

	NodeSelector map[string]string
	Tolerations  []corev1.Toleration
	NodeAffinity *corev1.NodeAffinity
	Zones        []string
	OnePerNode   bool

	ImagePullSecrets   []corev1.LocalObjectReference
	ServiceAccountName string
	PodLabels          map[string]string
	PodAnnotations     map[string]string
	// PriorityClassName replaces the placeholders' built-in class.
	PriorityClassName string
	SchedulerName     string
	// PauseImage defaults to a pinned registry.k8s.io/pause.
	PauseImage string

	// DisablePlaceholders leaves only the image cache.
	DisablePlaceholders  bool
	Backend              Backend
	ProvisioningStrategy string

	Cache ImageCache
}

// ImageCache says which images a pool's nodes hold, and how.
type ImageCache struct {
	Images []string
	// IdleImage is an image that holds /forewarm-idle.
	IdleImage        string
	OnPlaceholders   bool
	DisableDaemonSet bool
	// RefreshInterval is how often moved tags are pulled again; zero is never.
	RefreshInterval time.Duration
	// DegradedAfter is how long a cache pod may take; zero is ten minutes.
	DegradedAfter time.Duration
	// BreakerOpen marks every cache pod ready, whatever it has pulled.
	BreakerOpen bool
	// AutoBreakerPercent is the share of degraded cache pods that opens the breaker; zero is never.
	AutoBreakerPercent int
}

// runsPlaceholders is false where the spare capacity is free room on nodes.
func (s Spec) runsPlaceholders() bool { return !s.DisablePlaceholders && s.Backend.RunsPods() }

func (s Spec) usesFreeRoom() bool { return !s.DisablePlaceholders && !s.Backend.RunsPods() }

func (s Spec) usesDaemonSet() bool {
	return len(s.Cache.Images) > 0 && !s.Cache.DisableDaemonSet
}

func (s Spec) cachesOnPlaceholders() bool {
	return len(s.Cache.Images) > 0 && s.Cache.OnPlaceholders && s.runsPlaceholders()
}

func (c ImageCache) degradedAfter() time.Duration { return cmp.Or(c.DegradedAfter, 10*time.Minute) }
