package testcluster

import (
	"context"
	"sync"

	"k8s.io/client-go/informers"
	"k8s.io/client-go/tools/cache"
)

// simulation is everything that stands in for machines.
type simulation struct {
	kubelet    *kubelet
	autoscaler *autoscaler
	stop       func()
}

func (c *Cluster) startSimulation(ctx context.Context) error {
	factory := informers.NewSharedInformerFactory(c.Client, 0)
	pods, nodes := factory.Core().V1().Pods(), factory.Core().V1().Nodes()
	kubelet, err := newKubelet(c.Client, pods)
	if err != nil {
		return err
	}
	autoscaler := &autoscaler{cluster: c, pods: pods.Lister(), nodes: nodes.Lister()}

	running, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var workers sync.WaitGroup
	if c.options.Karpenter != nil {
		if err := c.runKarpenterNodes(running, kubelet, nodes); err != nil {
			cancel()
			return err
		}
	}
	factory.Start(running.Done())
	workers.Go(func() { kubelet.run(running) })
	workers.Go(func() { autoscaler.run(running) })
	c.nodes = &simulation{kubelet: kubelet, autoscaler: autoscaler, stop: func() {
		cancel()
		workers.Wait()
	}}
	if !cache.WaitForCacheSync(ctx.Done(), pods.Informer().HasSynced, nodes.Informer().HasSynced) {
		return ctx.Err()
	}
	return nil
}
