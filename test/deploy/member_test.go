package deploy

import (
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// A member has the built-in edit role in one namespace, and nothing else.
type member struct {
	testcluster.Identity
	*release
}

func (m member) try(t *testing.T, input string, args ...string) (string, error) {
	cmd := exec.CommandContext(t.Context(), testcluster.Program(t, "kubectl"), append(args, "--kubeconfig="+m.Kubeconfig, "--cache-dir="+m.Dir)...)
	cmd.Env, cmd.Stdin = testcluster.Environment(), strings.NewReader(input)
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (m member) run(t *testing.T, args ...string) string {
	t.Helper()
	output, err := m.try(t, "", args...)
	require.NoError(t, err, output)
	return output
}

func (m member) apply(t *testing.T, manifest string) {
	t.Helper()
	output, err := m.try(t, "---\n"+manifest, "apply", "--filename=-")
	require.NoError(t, err, output)
}

func (m member) waitFor(t *testing.T, name, condition string) {
	t.Helper()
	output, err := m.try(t, "", "wait", "warmpool/"+name, "--for="+condition, "--timeout="+testcluster.Timeout.String())
	if err != nil {
		require.NoError(t, err, "%s\n%s", output, m.run(t, "get", "warmpool/"+name, "--output=yaml"))
	}
}

// send calls the daemon under a name other than loopback's, on which reads are open.
func (m member) send(t *testing.T, method, path, body string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), method, m.daemon.URL+"/api/v1"+path, strings.NewReader(body))
	require.NoError(t, err)
	request.Host = "forewarm.ops"
	request.Header.Set("Authorization", "Bearer "+m.Token)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return response.StatusCode, string(answer)
}

func (m member) expect(t *testing.T, want int, method, path, body string) string {
	t.Helper()
	status, answer := m.send(t, method, path, body)
	assert.Equal(t, want, status, "%s %s: %s", method, path, answer)
	return answer
}
