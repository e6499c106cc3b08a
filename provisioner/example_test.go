package provisioner_test

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"

	"github.com/forewarm/forewarm/provisioner"
)

// Render needs no cluster. A Reconciler's Apply writes the same objects.
func ExampleRender() {
	spec := provisioner.Spec{Name: "web", Namespace: "shop", Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")}}
	deployment := provisioner.Render(provisioner.Owner{}, spec, 3).Deployment
	fmt.Println(deployment.Name, *deployment.Spec.Replicas, deployment.Spec.Template.Spec.PriorityClassName)
	// Output: c3pp-web 3 forewarm-placeholder
}

func ExampleReconciler() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	reconciler := provisioner.NewReconciler(provisioner.Options{Client: fake.NewClientset()})
	reconciler.Start(ctx)
	cache.WaitForCacheSync(ctx.Done(), reconciler.Synced)

	spec := provisioner.Spec{Name: "web", Namespace: "shop", Requests: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("4")}}
	if err := reconciler.Apply(ctx, provisioner.Target{Spec: spec, Count: 3, Reason: "the shop is open"}, time.Now()); err != nil {
		fmt.Println(err)
	}
	// The fake cluster has no nodes, so nothing gets warm.
	status := reconciler.Status(spec, 3, time.Now())
	fmt.Println(status.Warm, "of", status.DesiredPods, "placeholders are warm")
	// Output: 0 of 3 placeholders are warm
}
