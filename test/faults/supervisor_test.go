package faults

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// supervised is a replica that is started again whenever it exits.
type supervised struct {
	url     string
	replica atomic.Pointer[scene.Replica]
	// keepDown delays the next start while it is locked.
	keepDown sync.Mutex
}

func supervise(t *testing.T, options testcluster.DaemonOptions) *supervised {
	var err error
	options.Listen, err = testcluster.FreeAddress()
	require.NoError(t, err)
	s := &supervised{url: "http://" + options.Listen}
	start := func() error {
		s.keepDown.Lock()
		defer s.keepDown.Unlock()
		daemon, err := testcluster.StartDaemon(options)
		if err == nil {
			s.replica.Store(&scene.Replica{Daemon: daemon, T: t})
		}
		return err
	}
	require.NoError(t, start())

	var supervisor sync.WaitGroup
	t.Cleanup(supervisor.Wait)
	supervisor.Go(func() {
		for {
			running := s.current()
			select {
			case <-running.Exited():
			case <-t.Context().Done():
				running.Kill()
			}
			assert.NotRegexp(t, "WARNING: DATA RACE|panic:", running.Logs())
			if t.Failed() {
				t.Logf("forewarm at %s printed:\n%s", s.url, running.Tail(60))
			}
			if t.Context().Err() != nil || !assert.NoError(t, start()) {
				return
			}
		}
	})
	return s
}

func (s *supervised) current() *scene.Replica { return s.replica.Load() }
