package bench

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

func BenchmarkGrowthOfPlanFromOneMonthToTen(b *testing.B) {
	binary, err := testcluster.Binary()
	require.NoError(b, err)
	file := filepath.Join(b.TempDir(), "pools.yaml")
	require.NoError(b, os.WriteFile(file, []byte(pools(manyPools, officeHours)), 0o600))
	var cpu, memory []float64
	for _, span := range []string{"30d", "300d"} {
		plan := exec.CommandContext(b.Context(), binary, "plan", "--config", file, "--for", span, "--output", "json")
		require.NoError(b, plan.Run())
		usage, ok := plan.ProcessState.SysUsage().(*syscall.Rusage)
		require.True(b, ok)
		cpu, memory = append(cpu, (plan.ProcessState.UserTime()+plan.ProcessState.SystemTime()).Seconds()), append(memory, float64(usage.Maxrss))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(cpu[1]/cpu[0], "cpu-growth")
	b.ReportMetric(memory[1]/memory[0], "memory-growth")
}
