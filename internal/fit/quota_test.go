package fit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func parse[T any](t *testing.T, text string) (value T) {
	require.NoError(t, yaml.UnmarshalStrict([]byte(text), &value))
	return value
}

func TestWhichQuotasCountAPlaceholder(t *testing.T) {
	byClass := func(rule string) string {
		return "scopeSelector: {matchExpressions: [{scopeName: PriorityClass, " + rule + "}]}"
	}
	for spec, want := range map[string]struct{ covers, shared bool }{
		"{}": {true, true},
		"scopes: [NotTerminating, NotBestEffort]":    {true, true},
		"scopes: [BestEffort]":                       {},
		"scopes: [PriorityClass]":                    {true, true},
		byClass("operator: In, values: [low]"):       {true, false},
		byClass("operator: In, values: [low, high]"): {true, true},
		byClass("operator: In, values: [high]"):      {},
		byClass("operator: NotIn, values: [low]"):    {},
		byClass("operator: NotIn, values: [high]"):   {true, true},
		byClass("operator: DoesNotExist"):            {},
	} {
		quota := parse[corev1.ResourceQuotaSpec](t, spec)
		assert.Equal(t, want.covers, QuotaCovers(quota, "low"), spec)
		assert.Equal(t, want.shared, QuotaShared(quota, "low"), spec)
	}
}

func TestWhatAQuotaLacksForOneMorePod(t *testing.T) {
	requests := parse[corev1.ResourceList](t, "{cpu: 2, nvidia.com/gpu: 1}")
	for status, want := range map[string]corev1.ResourceName{
		"{hard: {cpu: 4}, used: {cpu: 2}}":                      "",
		"{hard: {limits.cpu: 4}, used: {limits.cpu: 2001m}}":    "limits.cpu",
		"{hard: {count/pods: 1}, used: {count/pods: 1}}":        "count/pods",
		"{hard: {memory: 0}}":                                   "",
		"{hard: {requests.nvidia.com/gpu: 0}}":                  "requests.nvidia.com/gpu",
		"{hard: {limits.nvidia.com/gpu: 0, nvidia.com/gpu: 0}}": "",
	} {
		room, scarcest := QuotaRoom(parse[corev1.ResourceQuotaStatus](t, status), requests)
		assert.Equal(t, want != "", room == 0, status)
		if room == 0 {
			assert.Equal(t, want, scarcest, status)
		}
	}
}
