package doctor

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/forewarm/forewarm/internal/condition"
)

func TestAnotherWriterOfTheCount(t *testing.T) {
	f := newFixture(t)
	f.pool("").deploy(0)
	patch := func(manager, body string) {
		_, err := control.Client.AppsV1().Deployments(f.namespace).Patch(t.Context(), "c3pp-p", types.MergePatchType, []byte(body), metav1.PatchOptions{FieldManager: manager})
		require.NoError(t, err)
	}
	patch("downscaler", `{"spec": {"replicas": 1}}`)
	f.finds(`warning other-writer … "downscaler" has set the replicas of Deployment $NS/c3pp-p`)

	patch("forewarm", `{"spec": {"replicas": 0}, "metadata": {"annotations": {"argocd.argoproj.io/tracking-id": "app"}}}`)
	f.finds("warning other-writer … Argo CD also manages")

	f.add("HorizontalPodAutoscaler", "unrelated", "spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}}")
	f.add("HorizontalPodAutoscaler", "rival", "spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: c3pp-p}}")
	f.finds("error other-writer … HorizontalPodAutoscaler $NS/rival", "warning other-writer")
}

func TestAnObjectOfTheSameName(t *testing.T) {
	t.Run("someone else's", func(t *testing.T) {
		f := newFixture(t)
		f.addWorkload("Deployment", "c3pp-p", requesting(""))
		f.pool("").finds("error name-conflict … not labelled forewarm.io/instance=forewarm")
	})
	t.Run("another instance's", func(t *testing.T) {
		f := newFixture(t)
		f.pool("").deploy(0)
		f.options.Instance = "blue"
		f.finds("error name-conflict … --instance forewarm")
	})
	t.Run("its own, whose labels the daemon will put back", func(t *testing.T) {
		f := newFixture(t)
		f.pool("").deploy(0)
		_, err := control.Client.AppsV1().Deployments(f.namespace).Patch(t.Context(), "c3pp-p", types.MergePatchType, []byte(`{"metadata": {"labels": null}}`), metav1.PatchOptions{})
		require.NoError(t, err)
		f.finds()
	})
	t.Run("that of a daemon in another namespace", func(t *testing.T) {
		f := newFixture(t)
		own := f.pool("").options.Namespace
		f.options.Namespace = "production"
		f.deploy(0)
		f.options.Namespace = own
		f.finds(`error name-conflict … namespace "production" … forewarm.io/home`)
	})
}

func TestAMissingCapacityBufferCRD(t *testing.T) {
	f := newFixture(t)
	f.pool("backend: capacityBuffer").finds(
		"error capacity-buffer … " + condition.BackendNotInstalled.Explain("").Fix + " [BackendUnavailable]")
	f.addCRD("capacitybuffers", "CapacityBuffer", "autoscaling.x-k8s.io", "v1beta1")
	f.deploy(1)
	f.finds()
}
