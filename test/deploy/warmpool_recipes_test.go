package deploy

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	lua "github.com/yuin/gopher-lua"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/scale"
	"sigs.k8s.io/yaml"
)

func exampleAsJSON(t *testing.T, path string) gjson.Result {
	text, err := yaml.YAMLToJSON([]byte(readFile(t, "examples/"+path)))
	require.NoError(t, err)
	return gjson.ParseBytes(text)
}

// argoHealth runs the recipe's check in the interpreter that Argo CD uses.
func argoHealth(t *testing.T, object string) string {
	state := lua.NewState()
	defer state.Close()
	state.SetGlobal("obj", luaValue(state, gjson.Parse(object)))
	script := exampleAsJSON(t, "teams/platform/argocd-cm.yaml").Get("data").Map()["resource.customizations.health.forewarm.io_WarmPool"]
	require.NoError(t, state.DoString(script.Str))
	return state.GetField(state.Get(-1), "status").String()
}

func luaValue(state *lua.LState, value gjson.Result) lua.LValue {
	if value.Type != gjson.JSON {
		return lua.LString(value.String())
	}
	table := state.NewTable()
	value.ForEach(func(key, item gjson.Result) bool {
		if value.IsArray() {
			table.Append(luaValue(state, item))
		} else {
			table.RawSetString(key.Str, luaValue(state, item))
		}
		return true
	})
	return table
}

func (r *teams) quotaAndHealth(t *testing.T) {
	r.search.apply(t, manifest("large", "hardwareProfile: {cpu: 5}, nodeCount: 1"))
	r.search.waitFor(t, "large", `jsonpath={.status.conditions[?(@.type=="Short")].reason}=Quota`)
	r.search.waitFor(t, "large", "condition=Warm=False")

	assert.Equal(t, "Healthy", argoHealth(t, r.search.run(t, "get", "warmpool/large", "--output=json")))
	assert.Equal(t, "Degraded", argoHealth(t, r.shop.run(t, "get", "warmpool/broken", "--output=json")))
	assert.Equal(t, "Progressing", argoHealth(t, r.search.run(t, "patch", "warmpool/large", "--type=merge", `--patch={"spec": {"nodeCount": 0}}`, "--output=json")))
	r.search.run(t, "delete", "warmpool/large")
}

// KEDA itself does not run. It activates its target with this client, and leaves the rest to an HPA, which is the real one.
func (r *teams) autoscalerDrives(t *testing.T) {
	r.shop.apply(t, readFile(t, "examples/keda-scale/warmpool.yaml"))
	r.shop.waitFor(t, "workers", "condition=Ready")
	scaled := exampleAsJSON(t, "keda-scale/scaledobject.yaml").Get("spec")
	target := scaled.Get("scaleTargetRef")

	mapper := restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(r.Client.Discovery()))
	kind := schema.FromAPIVersionAndKind(target.Get("apiVersion").Str, target.Get("kind").Str)
	mapping, err := mapper.RESTMapping(kind.GroupKind(), kind.Version)
	require.NoError(t, err)
	client, err := scale.NewForConfig(rest.CopyConfig(r.shop.Config), mapper, dynamic.LegacyAPIPathResolverFunc, scale.NewDiscoveryScaleKindResolver(r.Client.Discovery()))
	require.NoError(t, err)
	scales, resource := client.Scales("shop"), mapping.Resource.GroupResource()

	current, err := scales.Get(t.Context(), resource, target.Get("name").Str, metav1.GetOptions{})
	require.NoError(t, err)
	assert.Equal(t, autoscalingv1.ScaleStatus{Selector: "forewarm.io/pool=shop.workers,forewarm.io/role=placeholder"}, current.Status)
	current.Spec.Replicas, current.ResourceVersion = 1, ""
	_, err = scales.Update(t.Context(), resource, current, metav1.UpdateOptions{})
	require.NoError(t, err)
	r.awaitPlaceholders(t, "shop", 1)

	r.shop.apply(t, fmt.Sprintf(
		"{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: workers}, spec: {scaleTargetRef: %s, minReplicas: %s, maxReplicas: %s}}",
		target.Raw, scaled.Get("minReplicaCount").Raw, scaled.Get("maxReplicaCount").Raw))
	r.shop.waitFor(t, "workers", "jsonpath={.status.warm}=3")
	assert.Equal(t, "3", r.shop.run(t, "get", "warmpool/workers", "--subresource=scale", "--output=jsonpath={.status.replicas}"))
}
