package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

const (
	forecastPool = "shop"

	tick       = 2 * time.Second
	burstEvery = 2 * time.Minute
)

// traffic keeps the cluster busy, and tells what the forecast makes of it.
type traffic struct {
	*setup
	lastBurst time.Time
	spiking   bool
	wanted    int
}

func (s *setup) shopReplicas(now time.Time) int32 {
	return int32(math.Ceil(s.demand.requests(now.Truncate(time.Minute)) / requestsPerNode))
}

func (s *setup) deployShop(ctx context.Context) error {
	pod := podFor(forecastPool, "registry.example.org/shop:1", "4")
	_, err := s.cluster.Client.AppsV1().Deployments(appsNamespace).Create(ctx, &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: forecastPool},
		Spec: appsv1.DeploymentSpec{
			Replicas: ptr.To(s.shopReplicas(time.Now())),
			Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
		},
	}, metav1.CreateOptions{})
	return err
}

func (t *traffic) run(ctx context.Context) error {
	for {
		now := time.Now()
		err := errors.Join(t.prometheus.Load(ctx, t.demand.series(now)...), t.scaleShop(ctx, now), t.narrate(ctx, now), t.repeatBurst(ctx, now))
		// Whoever explores the demo may delete or break things, which should not end it.
		if err != nil && ctx.Err() == nil {
			say("%v", err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-t.daemon.Exited():
			return errors.New("forewarm ended:\n" + t.daemon.Tail(20))
		case <-time.After(tick):
		}
	}
}

// scaleShop stands in for the shop's own autoscaler, which only reacts.
func (t *traffic) scaleShop(ctx context.Context, now time.Time) error {
	_, err := t.cluster.Client.AppsV1().Deployments(appsNamespace).UpdateScale(ctx, forecastPool, &autoscalingv1.Scale{
		ObjectMeta: metav1.ObjectMeta{Name: forecastPool}, Spec: autoscalingv1.ScaleSpec{Replicas: t.shopReplicas(now)},
	}, metav1.UpdateOptions{})
	return err
}

func (t *traffic) narrate(ctx context.Context, now time.Time) error {
	status, err := t.api.Status(ctx, forecastPool, false)
	if err != nil {
		return err
	}
	spiking := t.demand.spiking(now)
	if spiking && !t.spiking {
		say("%s: the spike is here, and finds %d warm nodes.", forecastPool, status.Warm)
	}
	t.spiking = spiking
	if f := status.Forecast; f != nil && f.Demand != nil && f.Bound != nil && status.DesiredPods != t.wanted {
		t.wanted = status.DesiredPods
		say("%s: %.0f requests/s now, up to %.0f foreseen. Spare nodes wanted: %d.", forecastPool, *f.Demand, *f.Bound, t.wanted)
	}
	return nil
}

func (t *traffic) repeatBurst(ctx context.Context, now time.Time) error {
	if now.Sub(t.lastBurst) < burstEvery {
		return nil
	}
	t.lastBurst = now
	finished := metav1.ListOptions{LabelSelector: fmt.Sprintf("app in (%s, %s)", warmPool, coldPool)}
	if err := t.cluster.Client.CoreV1().Pods(appsNamespace).DeleteCollection(ctx, *metav1.NewDeleteOptions(0), finished); err != nil {
		return err
	}
	return t.sendJobs(ctx, warmPool)
}
