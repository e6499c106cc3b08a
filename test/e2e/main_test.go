// Package e2e tests the real binary against a real control plane.
package e2e

import (
	"testing"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

var cluster *testcluster.Cluster

func TestMain(m *testing.M) { testcluster.Main(m, &cluster, testcluster.Options{}) }
