package daemon

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/store"
)

// A candidate runs on synctest's fake clock.
type candidate struct {
	stop  func()
	led   chan time.Time
	ended chan error
}

func campaign(t *testing.T, client *fake.Clientset, identity string) candidate {
	d := &Daemon{
		options: Options{Client: client, Namespace: "home", Instance: "forewarm", Identity: identity}, log: slog.New(slog.DiscardHandler),
		Board: snapshot.NewBoard(snapshot.Daemon{Config: &config.File{}}), Store: store.New(store.Options{}),
	}
	d.lease = newLease(d)
	ctx, stop := context.WithCancel(t.Context())
	c := candidate{stop, make(chan time.Time, 1), make(chan error, 1)}
	go func() {
		c.ended <- d.lease.whileLeading(ctx, func(term context.Context) {
			c.led <- time.Now()
			<-term.Done()
		})
	}()
	synctest.Wait()
	return c
}

func TestALeaderRenewsSeldomAndAFollowerTakesOverSoon(t *testing.T) {
	const look = 1100 * time.Millisecond
	for name, cutOff := range map[string]bool{"the leader stops": false, "the leader is cut off": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client := fake.NewSimpleClientset()
				var renewals atomic.Int32
				var refusing atomic.Bool
				client.PrependReactor("update", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
					renewals.Add(1)
					return refusing.Load(), nil, errors.New("unreachable")
				})
				leader, follower := campaign(t, client, "first"), campaign(t, client, "second")
				<-time.After(time.Minute)
				synctest.Wait()
				assert.EqualValues(t, time.Minute/renewEvery, renewals.Load())
				require.Len(t, leader.led, 1)
				require.Empty(t, follower.led)

				lastRenewal := time.Now()
				if !cutOff {
					leader.stop()
					require.NoError(t, <-leader.ended)
					assert.WithinRange(t, <-follower.led, lastRenewal, lastRenewal.Add(look))
					return
				}
				refusing.Store(true)
				require.ErrorIs(t, <-leader.ended, errLeaseLost)
				assert.LessOrEqual(t, time.Since(lastRenewal), renewEvery+renewDeadline)
				refusing.Store(false)
				assert.WithinRange(t, <-follower.led, lastRenewal.Add(leaseDuration), lastRenewal.Add(leaseDuration+2*look))
			})
		})
	}
}
