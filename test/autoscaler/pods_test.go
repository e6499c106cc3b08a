//go:build autoscaler

package autoscaler

import (
	"slices"
	"sync"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/forewarm/forewarm/test/internal/scene"
)

// A podLife is what became of one pod. The times are when the test saw it, since a pod's own have whole seconds only.
type podLife struct {
	uid              types.UID
	app, node        string
	created, started time.Time
	// evicted is set when the pod was drained off its node, which preemption is not.
	evicted bool
}

// A podLog remembers every pod of a scene, also after its deletion.
type podLog struct {
	mu    sync.Mutex
	lives []podLife
}

// watchPods follows the scene's pods from now on.
func watchPods(s *scene.Scene) *podLog {
	s.T.Helper()
	log := &podLog{}
	informer := coreinformers.NewPodInformer(s.Cluster.Client, s.Namespace, 0, nil)
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: log.note, UpdateFunc: func(_, object any) { log.note(object) }, DeleteFunc: log.note,
	})
	require.NoError(s.T, err)
	go informer.RunWithContext(s.T.Context())
	require.True(s.T, cache.WaitForCacheSync(s.T.Context().Done(), informer.HasSynced))
	return log
}

func (l *podLog) note(object any) {
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	i := slices.IndexFunc(l.lives, func(life podLife) bool { return life.uid == pod.UID })
	if i < 0 {
		i, l.lives = len(l.lives), append(l.lives, podLife{uid: pod.UID, app: pod.Labels["app"], created: time.Now()})
	}
	life := &l.lives[i]
	life.node = pod.Spec.NodeName
	if life.started.IsZero() && pod.Status.Phase == corev1.PodRunning {
		life.started = time.Now()
	}
	life.evicted = life.evicted || slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Reason == "EvictionByEvictionAPI"
	})
}

// of lists the pods labelled app=<app>, oldest first.
func (l *podLog) of(app string) []podLife {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(l.lives), func(life podLife) bool { return life.app != app })
}

// evicted counts the pods of an app that Karpenter evicted.
func (l *podLog) evicted(app string) int {
	return len(slices.DeleteFunc(l.of(app), func(life podLife) bool { return !life.evicted }))
}

// waits is how long each pod of an app took to start. A pod that has not started counts until now.
func (l *podLog) waits(app string) (waits []time.Duration) {
	for _, life := range l.of(app) {
		if life.started.IsZero() {
			life.started = time.Now()
		}
		waits = append(waits, life.started.Sub(life.created))
	}
	return waits
}

func (l *podLog) hasStarted(uid types.UID) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.ContainsFunc(l.lives, func(life podLife) bool { return life.uid == uid && !life.started.IsZero() })
}
