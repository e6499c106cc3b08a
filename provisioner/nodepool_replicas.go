package provisioner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/forewarm/forewarm/internal/cluster/watch"
)

// Only the replicas of a NodePool are written, so the name of their field manager is what records the pool that keeps them.
const managerPrefix = fieldManager + "/"

// holder is the field manager of the pool that keeps the replicas, or "".
func (p *nodePool) holder() string {
	for _, manager := range p.managers {
		if strings.HasPrefix(manager, managerPrefix) {
			return manager
		}
	}
	return ""
}

func (p *nodePool) heldBy(manager string) bool { return p.holder() == manager }

// manager tells installations apart by a digest, since a manager's name is short.
func (o Owner) manager(pool string) string {
	sum := sha256.Sum256([]byte(o.Home + "/" + o.instance()))
	return fmt.Sprintf("%s%s/%x", managerPrefix, pool, sum[:4])
}

// poolOf is "" unless a pool of this installation keeps the replicas. Live may be nil.
func (a *nodePoolAPI) poolOf(live *nodePool) string {
	if live == nil {
		return ""
	}
	if pool, _, _ := strings.Cut(strings.TrimPrefix(live.holder(), managerPrefix), "/"); live.heldBy(a.r.options.Owner.manager(pool)) {
		return pool
	}
	return ""
}

// applyReplicas gives the NodePool's new resource version. It fails with a conflict unless that was at version.
// With noReplicas, the manager gives up the field.
// The scale subresource would need a narrower right, but a custom resource's takes no server-side apply.
func (a *nodePoolAPI) applyReplicas(ctx context.Context, name, version, manager string, replicas int) (string, error) {
	want := &unstructured.Unstructured{}
	want.SetGroupVersionKind(karpenterAPI.WithKind(kindNodePool))
	want.SetName(name)
	want.SetResourceVersion(version)
	if replicas != noReplicas {
		want.Object["spec"] = map[string]any{"replicas": int64(replicas)}
	}
	answer, err := a.r.options.Dynamic.Resource(nodePools).Apply(ctx, name, want, metav1.ApplyOptions{FieldManager: manager, Force: true})
	if err != nil {
		return "", fmt.Errorf("scale NodePool %s: %w", name, err)
	}
	// The steps of a shrink read the cache, so it has to show each write.
	await(ctx, time.Second, func() bool {
		live := a.pools.Get(name)
		return live == nil || watch.Version(live) >= watch.Version(answer)
	})
	return answer.GetResourceVersion(), nil
}

// setReplicas writes nothing if the NodePool has changed since it was seen, so a stale view cannot lower it by mistake.
func (a *nodePoolAPI) setReplicas(ctx context.Context, live *nodePool, pool string, replicas int, reason string) (written bool, err error) {
	_, err = a.applyReplicas(ctx, live.Name, live.ResourceVersion, a.r.options.Owner.manager(pool), replicas)
	if lostRace(err) {
		return false, unlessWatched(a.pools.Watch, err)
	}
	if err == nil && replicas != live.replicas {
		about := &corev1.ObjectReference{APIVersion: karpenterAPI.String(), Kind: kindNodePool, Name: live.Name, UID: live.UID}
		about.Namespace = a.r.options.Owner.Home // or else the Event would go to "default", where the daemon may not write
		a.r.recordChange(pool, scaleChange{about, live.replicas, replicas, reason})
	}
	return err == nil, err
}

// disown takes the pool's name off the replicas. Another manager has to share them first, or they would be removed with it.
func (a *nodePoolAPI) disown(ctx context.Context, name, pool string) error {
	live := a.pools.Get(name)
	if live == nil {
		return nil
	}
	version, err := a.applyReplicas(ctx, name, live.ResourceVersion, fieldManager, live.replicas)
	if err == nil {
		_, err = a.applyReplicas(ctx, name, version, a.r.options.Owner.manager(pool), noReplicas)
	}
	return err
}

// await polls the caches.
func await(ctx context.Context, limit time.Duration, done func() bool) bool {
	return wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, limit, true, func(context.Context) (bool, error) { return done(), nil }) == nil
}
