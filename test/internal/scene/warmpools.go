package scene

import (
	"fmt"
	"os"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/pool/warmpool"
)

var asTest = metav1.PatchOptions{FieldManager: "test"}

// WarmPools is a client for those of one namespace.
func (s *Scene) WarmPools(namespace string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(s.Cluster.Config).Resource(warmpool.Resource).Namespace(namespace)
}

// InstallWarmPools applies the CRD, and waits until it is served.
func (s *Scene) InstallWarmPools() {
	s.T.Helper()
	crd, err := os.ReadFile("../../deploy/crds/warmpools.yaml")
	require.NoError(s.T, err)
	crds := dynamic.NewForConfigOrDie(s.Cluster.Config).Resource(schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"})
	testcluster.Eventually(s.T, func(c *assert.CollectT) {
		_, err := crds.Patch(s.T.Context(), "warmpools.forewarm.io", types.ApplyPatchType, crd, asTest)
		require.NoError(c, err)
		_, err = s.WarmPools(s.Namespace).List(s.T.Context(), metav1.ListOptions{})
		assert.NoError(c, err)
	})
}

// TryWarmPool applies a spec, given as the inside of a YAML mapping.
func (s *Scene) TryWarmPool(namespace, name, spec string) error {
	manifest := fmt.Appendf(nil, "apiVersion: forewarm.io/v1alpha1\nkind: WarmPool\nmetadata: {name: %s}\nspec: {%s}", name, spec)
	_, err := s.WarmPools(namespace).Patch(s.T.Context(), name, types.ApplyPatchType, manifest, asTest)
	return err
}

// ApplyWarmPool is TryWarmPool that has to succeed.
func (s *Scene) ApplyWarmPool(namespace, name, spec string) {
	s.T.Helper()
	require.NoError(s.T, s.TryWarmPool(namespace, name, spec))
}

// WaitForReady waits until the Ready condition of a WarmPool's latest generation has a reason, and returns its message.
func (s *Scene) WaitForReady(name, reason string) (message string) {
	s.T.Helper()
	testcluster.Eventually(s.T, func(c *assert.CollectT) {
		live, err := s.WarmPools(s.Namespace).Get(s.T.Context(), name, metav1.GetOptions{})
		require.NoError(c, err)
		text, err := live.MarshalJSON()
		require.NoError(c, err)
		ready := gjson.GetBytes(text, `status.conditions.#(type=="Ready")`)
		assert.Equal(c, live.GetGeneration(), ready.Get("observedGeneration").Int())
		assert.Equal(c, reason, ready.Get("reason").Str, ready.Raw)
		message = ready.Get("message").Str
	})
	return message
}
