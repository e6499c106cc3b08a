package cluster

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func TestHowFarAPodHasCome(t *testing.T) {
	const fetched = "{name: fetch, state: {terminated: {exitCode: 0}}}"
	for name, test := range map[string]struct{ status, want string }{
		"a new pod": {"{}", "step 1 of 2, fetch, is waiting"},
		"an injected init container is no step": {
			"initContainerStatuses: [{name: proxy, state: {running: {}}}]", "step 1 of 2, fetch, is waiting"},
		"the second step runs": {
			"initContainerStatuses: [" + fetched + ", {name: unpack, state: {running: {}}}]", "step 2 of 2, unpack, is running"},
		"a failure quotes the log's last line": {
			`initContainerStatuses: [{name: fetch, state: {terminated: {exitCode: 3, reason: Error, message: "10%\rdisk full\n"}}}]`,
			"step 1 of 2, fetch, failed with exit code 3: disk full"},
		"a retry stays failed": {
			"initContainerStatuses: [{name: fetch, state: {running: {}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}}]",
			"step 1 of 2, fetch, failed with exit code 137 (OOMKilled)"},
		"every step has succeeded":         {"initContainerStatuses: [" + fetched + ", {name: unpack, state: {terminated: {exitCode: 0}}}]", "done"},
		"the kubelet has lost its records": {"containerStatuses: [{name: idle, state: {running: {}}}]", "done"},
	} {
		pod := &corev1.Pod{}
		pod.Annotations = map[string]string{AnnotationSteps: "fetch,unpack"}
		require.NoError(t, yaml.UnmarshalStrict([]byte(test.status), &pod.Status), name)
		got := "done"
		if progress := ProgressOf(pod); !progress.Done {
			got = progress.String()
		}
		assert.Equal(t, test.want, got, name)
	}
}
