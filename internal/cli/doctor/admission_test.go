package doctor

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestPodsThatAdmissionWouldRefuse(t *testing.T) {
	f := newFixture(t, labelled("team", "shop"))
	f.pool("serviceAccountName: absent").finds(`error admission … a placeholder … serviceaccount "absent" not found`)

	f.add("LimitRange", "sizes", "spec: {limits: [{type: Container, min: {cpu: 10m}, max: {cpu: 2}}]}")
	f.pool("hardwareProfile: {cpu: 3}").finds("error admission … maximum cpu usage per Container is 2")
	f.pool("images: [shop], nodeSelector: {team: shop}").finds("error admission … an image-cache pod … minimum cpu usage … imageCache.resources")

	pods, err := control.Client.CoreV1().Pods(f.namespace).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	assert.Empty(t, pods.Items, "trying a pod creates none")
}

func TestATolerationThatAdmissionAddsIsNoFinding(t *testing.T) {
	node := labelled("team", "shop", noSchedule("nvidia.com/gpu", "present"))
	node.Resources = map[string]string{"nvidia.com/gpu": "1"}
	newFixture(t, node).pool(shopNodes + "hardwareProfile: {resources: {nvidia.com/gpu: 1}}, images: [model]").finds()
}

func TestVolumesThatThePodSecurityLevelRefuses(t *testing.T) {
	f := newFixture(t, labelled("team", "shop"))
	strict := f.namespace + "-baseline"
	assert.NoError(t, control.CreateNamespace(t.Context(), strict, map[string]string{"pod-security.kubernetes.io/enforce": "baseline"}))
	const steps = shopNodes + "warmup: {volumes: [{name: m, hostPath: {path: /m}}], steps: [{name: a, image: fetch}]}"
	f.pool(steps).finds()
	f.pool(steps + ", namespace: " + strict).finds(`error admission … a warm-up pod … "baseline:latest" … hostPath … level is privileged`)
}
