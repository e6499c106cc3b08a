package faults

import (
	"io"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

// A relay passes TCP connections on to a server of the test's own, until it is told to blackhole them.
type relay struct {
	address, target string

	mu          sync.Mutex
	blackholed  bool
	connections []net.Conn
}

func newRelay(t *testing.T, targetURL string) *relay {
	target, err := url.Parse(targetURL)
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	r := &relay{address: listener.Addr().String(), target: target.Host}
	t.Cleanup(func() {
		listener.Close()
		r.blackhole(false)
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client)
		}
	}()
	return r
}

func (r *relay) serve(client net.Conn) {
	defer client.Close()
	r.mu.Lock()
	r.connections = append(r.connections, client)
	blackholed := r.blackholed
	r.mu.Unlock()
	if blackholed {
		_, _ = io.Copy(io.Discard, client)
		return
	}
	server, err := net.Dial("tcp", r.target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	_, _ = io.Copy(client, server)
}

// blackhole drops every connection. While it is on, new ones are accepted and never answered.
func (r *relay) blackhole(on bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blackholed = on
	for _, connection := range r.connections {
		connection.Close()
	}
	r.connections = nil
}
