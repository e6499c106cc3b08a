package provisioner

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
)

// Owner says whose objects these are.
type Owner struct {
	// Instance is the value of LabelInstance. Objects without it are never changed. The default is "forewarm".
	Instance string
	// Home is the daemon's namespace. It is recorded as AnnotationHome, and objects with another home are never changed.
	// An object with none is adopted. If Home is empty, it is neither recorded nor checked.
	Home string
	// Reference, if set, goes on every object, so that deleting its target removes them. The target must be cluster-scoped.
	Reference *metav1.OwnerReference
}

// Target is what a pool should be now.
type Target struct {
	Spec  Spec
	Count int
	// Reason is quoted in the Event for a change of count.
	Reason string
	// InUse, if set, is what the pool's floors were counted against. A backend of whole nodes then buys none for a pod that has landed since.
	InUse *int
}

// Options configure a Reconciler. Only Client is required.
type Options struct {
	Client kubernetes.Interface
	// Dynamic is needed for BackendCapacityBuffer and BackendNodePool.
	Dynamic dynamic.Interface
	Owner   Owner
	// Namespaces are those that pools may live in. If it is empty, the whole cluster is watched.
	Namespaces []string
	// Changed is called when a pool's objects, pods or nodes change: often, and from many goroutines. It must not block.
	Changed  func(pool string)
	Recorder record.EventRecorder
}
