package testcluster

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"
)

// A Claim is one node that Karpenter bought. The times are when the harness saw its NodeClaim come and go.
type Claim struct {
	Name, InstanceType string
	// Node is empty until the node has arrived.
	Node   string
	Bought time.Time
	// Released is zero while the node is paid for.
	Released time.Time

	nodePool string
}

// Claims lists every node that was ever bought for the pool, oldest first.
func (f *Fleet) Claims() []Claim {
	log := f.karpenter.claims
	log.mu.Lock()
	defer log.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(log.claims), func(c Claim) bool { return c.nodePool != f.Name })
}

// Bought counts the nodes ever bought, including those on their way or gone again.
func (f *Fleet) Bought() int { return len(f.Claims()) }

// Size counts the nodes that are paid for now, including those on their way.
func (f *Fleet) Size() int {
	return len(slices.DeleteFunc(f.Claims(), func(c Claim) bool { return !c.Released.IsZero() }))
}

// NodeTime adds up how long each node has been paid for, up to an instant.
func (f *Fleet) NodeTime(until time.Time) (total time.Duration) {
	for _, claim := range f.Claims() {
		end := until
		if !claim.Released.IsZero() && claim.Released.Before(until) {
			end = claim.Released
		}
		total += max(0, end.Sub(claim.Bought))
	}
	return total
}

// claimLog remembers every NodeClaim of the cluster.
type claimLog struct {
	stop   func()
	mu     sync.Mutex
	claims []Claim
}

func watchClaims(ctx context.Context, client dynamic.Interface) (*claimLog, error) {
	running, stop := context.WithCancel(context.WithoutCancel(ctx))
	log := &claimLog{stop: stop}
	informer := dynamicinformer.NewFilteredDynamicInformer(client, nodeClaims, "", 0, nil, nil).Informer()
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { log.note(object, time.Time{}) },
		UpdateFunc: func(_, object any) { log.note(object, time.Time{}) },
		DeleteFunc: func(object any) { log.note(object, time.Now()) },
	}); err != nil {
		return log, err
	}
	go informer.RunWithContext(running)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		return log, ctx.Err()
	}
	return log, nil
}

func (l *claimLog) note(item any, released time.Time) {
	if last, missed := item.(cache.DeletedFinalStateUnknown); missed {
		item = last.Obj
	}
	object := item.(*unstructured.Unstructured)
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.claims, func(c Claim) bool { return c.Name == object.GetName() })
	if i < 0 {
		i, l.claims = len(l.claims), append(l.claims, Claim{Name: object.GetName(), Bought: time.Now()})
	}
	claim, labels := &l.claims[i], object.GetLabels()
	claim.nodePool, claim.InstanceType, claim.Released = labels[nodePoolLabel], labels[corev1.LabelInstanceTypeStable], released
	claim.Node, _, _ = unstructured.NestedString(object.Object, "status", "nodeName")
}
