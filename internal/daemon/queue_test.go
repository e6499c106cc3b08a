package daemon

import (
	"errors"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/config"
)

// Viewers can cause a Refresh, so it must not let them hammer an API server that refuses a write.
func TestOnlyRetryCutsAFailingWritesBackOffShort(t *testing.T) {
	file, err := config.Parse("forewarm.yaml", []byte("pools: [{name: web, hardwareProfile: {cpu: 1}}]"))
	require.NoError(t, err)
	d := New(Options{Config: file, Log: slog.New(slog.DiscardHandler)})
	d.startSources(t.Context())
	go d.work()
	defer d.queue.ShutDown()
	defer d.writer.queue.ShutDown()
	d.writer.failures["web"] = errors.New("refused")

	require.NoError(t, d.Refresh(t.Context(), "web"))
	assert.Zero(t, d.writer.queue.Len())
	d.Retry("web")
	assert.Equal(t, 1, d.writer.queue.Len())
}
