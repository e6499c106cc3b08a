//go:build autoscaler

package autoscaler

import (
	"fmt"
	"os"
	"sync"
	"testing"
	"text/tabwriter"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

// sideBySide plays set-ups at the same time. Each has a cluster of its own, because one Karpenter removes nodes for
// one NodePool at a time, and buys for all at once. They begin together, once every cluster is up.
func sideBySide[Result any](b *testing.B, setUps int, play func(setUp int, own *testcluster.Cluster) Result) []Result {
	if _, err := testcluster.Binary(); err != nil {
		b.Fatal(err)
	}
	clusters := make([]*testcluster.Cluster, setUps)
	for i := range clusters {
		clusters[i] = testcluster.New(b, testcluster.Options{Karpenter: &testcluster.Karpenter{}})
	}
	results := make([]Result, setUps)
	var running sync.WaitGroup
	for i, own := range clusters {
		running.Go(func() { results[i] = play(i, own) })
	}
	running.Wait()
	if b.Failed() {
		b.FailNow()
	}
	return results
}

// printTable prints lines whose cells are separated by tabs. A benchmark's log would be cut at ten lines.
func printTable(lines []string) {
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	for _, line := range lines {
		fmt.Fprintln(table, line)
	}
	_ = table.Flush()
}
