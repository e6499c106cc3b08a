package testcluster

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

var portsGiven sync.Map

// FreeAddress returns an unused loopback host:port. The port lies below the range that the kernel gives to
// outgoing connections, so it is still free when a stopped server comes back.
func FreeAddress() (string, error) {
	const lowest, count = 12000, 20000
	for range 100 {
		address := fmt.Sprintf("127.0.0.1:%d", lowest+rand.IntN(count))
		if _, given := portsGiven.LoadOrStore(address, true); given {
			continue
		}
		if listener, err := net.Listen("tcp", address); err == nil {
			return address, listener.Close()
		}
	}
	return "", errors.New("found no free port on 127.0.0.1")
}
