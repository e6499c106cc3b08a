package doctor

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// chartRights renders the chart's roles and bindings for a release named forewarm.
func (w *ward) chartRights(values ...string) (objects []*unstructured.Unstructured) {
	w.t.Helper()
	args := []string{"template", "forewarm", "../../deploy/helm/forewarm", "--namespace", w.namespace, "--show-only", "templates/rbac.yaml"}
	for _, value := range append(values, "existingConfigMap.name=any") {
		args = append(args, "--set", w.expand(value))
	}
	helm := exec.CommandContext(w.t.Context(), testcluster.Program(w.t, "helm"), args...)
	helm.Env = testcluster.Environment()
	text, err := helm.Output()
	require.NoError(w.t, err)
	for document := range strings.SplitSeq(string(text), "\n---") {
		var object unstructured.Unstructured
		require.NoError(w.t, yaml.Unmarshal([]byte(document), &object.Object))
		if object.Object != nil {
			objects = append(objects, &object)
		}
	}
	return objects
}

func TestRightsThatTheChartsDefaultsLack(t *testing.T) {
	w := newWard(t)
	w.options.Account = &types.NamespacedName{Namespace: w.namespace, Name: "forewarm"}
	w.pool("").finds("error rights … ServiceAccount $NS/forewarm does not exist")

	w.add("ServiceAccount", "forewarm", "")
	w.finds(
		"error rights … across the cluster, ServiceAccount $NS/forewarm may not: list, watch nodes; list, watch, create priorityclasses",
		"error rights … in namespace $NS … get, update leases forewarm",
		"error rights … in namespace $NS … list, watch, create, update, patch, delete deployments",
	)
	for _, object := range w.chartRights() {
		w.create(object)
	}
	w.finds()

	other := control.Namespace(t)
	w.pool("namespace: " + other).finds("error rights … add " + other + " to the chart's poolNamespaces")
	w.pool("floor: 1, podSelector: a=b").finds(`error rights … across the cluster … list, watch pods … workloadNamespaces to ["*"]`)
	w.pool("floor: 1, podSelector: a=b, podNamespaces: [$NS]").finds()
	w.pool("workload: {kind: StatefulSet, name: db}").finds("error rights … list, watch statefulsets … add $NS to the chart's workloadNamespaces", "error workload")
	w.pool("backend: capacityBuffer").finds("error rights … list, watch pods … capacityBuffers to true", "error rights … delete capacitybuffers", "error capacity-buffer")
}

func TestTheRightsCheckedAreExactlyTheCharts(t *testing.T) {
	w := newWard(t)
	var granted, checked []rbacv1.PolicyRule
	for _, object := range w.chartRights("capacityBuffers=true", "nodePools={reserved}", "workloadNamespaces={$NS}") {
		var role rbacv1.ClusterRole
		require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &role))
		granted = append(granted, role.Rules...)
	}
	for _, kind := range []string{"Deployment", "StatefulSet", "ReplicaSet"} {
		for _, g := range append(w.pool("backend: nodePool, nodePool: reserved").options.grants(),
			w.pool("backend: capacityBuffer, floor: 1, workload: {name: w, kind: "+kind+"}").options.grants()...) {
			for _, r := range g.rules {
				checked = append(checked, rbacv1.PolicyRule{
					APIGroups: []string{r.group}, Resources: []string{r.resource}, Verbs: strings.Fields(r.verbs), ResourceNames: strings.Fields(r.name),
				})
			}
		}
	}
	_, notGranted := validation.Covers(granted, checked)
	assert.Empty(t, notGranted)
	// Only --owner needs the role itself, and doctor does not know the daemon's flags.
	// Pools work without the right to read quotas.
	checked = append(checked, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"resourcequotas"}, Verbs: strings.Fields(readVerbs)})
	_, notChecked := validation.Covers(append(checked, rbacv1.PolicyRule{APIGroups: []string{rbacv1.GroupName}, Resources: []string{"clusterroles"}, Verbs: []string{"get"}}), granted)
	assert.Empty(t, notChecked)
}

func TestACallerWithNoRightsIsToldWhatWasNotChecked(t *testing.T) {
	w := newWard(t)
	identity, err := control.ServiceAccount(t.Context(), w.namespace, "visitor")
	require.NoError(t, err)
	w.callAs(identity.Config)
	w.pool("imagePullSecrets: [registry]").finds(
		"error rights … you may not … pass --service-account", "error rights", "error rights",
		"unchecked priority … forbidden", "unchecked nodes", "unchecked namespace", "unchecked pull-secret", "unchecked admission", "unchecked quota",
		"unchecked other-writer … deployments", "unchecked other-writer … horizontalpodautoscalers",
	)
}

func TestAClusterThatDoesNotAnswerIsAFailure(t *testing.T) {
	address, err := testcluster.FreeAddress()
	require.NoError(t, err)
	w := &ward{t: t}
	w.callAs(&rest.Config{Host: "http://" + address})
	_, err = Run(t.Context(), w.options, time.Now())
	assert.ErrorContains(t, err, "reach the cluster")
}
