package e2e

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/forewarm/forewarm/test/internal/scene"
)

func TestAPoolThatHasLeftTheFile(t *testing.T) {
	t.Parallel()
	s := scene.New(t, cluster, "$AUTH\npools:\n"+smallPool("made", 1)+smallPool("released", 1)+smallPool("stopped", 1))
	daemon := s.Start()
	for _, pool := range []string{"made", "released", "stopped"} {
		daemon.Must(t, http.MethodPut, "/api/v1/pools/"+pool+"/holds/a", `{"nodeCount": 6, "ttl": "1h"}`)
		s.WaitForCount(pool, 6)
	}
	s.Write("$AUTH\npruneAfter: 1h\npools: []")
	for _, pool := range []string{"made", "released", "stopped"} {
		daemon.WaitForCondition(pool, "Removed", "not in the file")
	}

	daemon.Must(t, http.MethodPatch, "/api/v1/pools/made", `{"hardwareProfile": {"cpu": 1}, "nodeSelector": {"test": "none"}}`)
	made := daemon.Status(t, "made")
	assert.Equal(t, "api", made.Origin)
	assert.Equal(t, 6, made.DesiredPods, "it keeps its holds when it is made through the API")

	daemon.Must(t, http.MethodDelete, "/api/v1/pools/released/holds/a", "")
	s.WaitForCount("released", 1)
	daemon.Must(t, http.MethodPost, "/api/v1/pools/stopped/suspend", "")
	s.WaitForCount("stopped", 0)
}
