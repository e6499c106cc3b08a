package doctor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
)

func TestPodsWithTheHardAffinityThatThePoolDoesNotPick(t *testing.T) {
	const cached = "images: [shop], nodeSelector: {team: shop}, "
	f := newFixture(t, labelled("team", "shop"))
	f.pool(cached).finds()

	for name, pool := range map[string]string{"job": "p", "foreign": "other"} {
		f.add("Pod", name, "metadata: {labels: {app: "+name+`}}, spec: {affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
			{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {c3__warm_images_ready-0: 0true0, forewarm.io/pool: `+pool+"}}}]}}, "+requesting("cpu: 1")+"}")
	}
	f.finds("warning hard-affinity … does not bring one for $NS/job; … podSelector or workload")
	f.pool(cached + "podSelector: app=job, podNamespaces: [default]").finds("warning hard-affinity … $NS/job")
	f.pool(cached + "podSelector: app=job").finds()

	f.options.Account = &types.NamespacedName{Namespace: f.namespace, Name: "default"}
	findings, err := Run(t.Context(), f.options, time.Now())
	require.NoError(t, err)
	require.Contains(t, findings, Finding{
		Severity: Warning, Check: "hard-affinity", Pool: "p", Fix: podsFix(""),
		Message: "the daemon may not watch the pods that have the hard affinity, so it brings no node for them",
	})
}
