package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

func TestALongPlanIsItsDaysJoined(t *testing.T) {
	policy := cronPolicy(t, "2 18 * * *")
	policy.LeadTime, policy.Ramp, policy.ScaleDownDelay, policy.Windows[0].NodeCount = time.Minute, 10*time.Minute, time.Hour, new(5)
	// Midnight UTC falls within the ramp or the delay, so the pieces of a plan meet there.
	var want []scheduler.Step
	for day := range 100 {
		noon := monday.Add(time.Duration(24*day+12) * time.Hour)
		want = append(want, scheduler.Plan(policy, scheduler.Interval{Start: noon, End: noon.Add(24 * time.Hour)}, nil)[1:]...)
	}
	got := scheduler.Plan(policy, scheduler.Interval{Start: monday, End: monday.Add((100*24 + 12) * time.Hour)}, nil)
	assert.Equal(t, want, slices.DeleteFunc(got, func(step scheduler.Step) bool { return step.At.Before(monday.Add(12 * time.Hour)) }))
}

func BenchmarkPlanOfAnEveryMinuteCron(b *testing.B) {
	for _, duration := range []time.Duration{time.Minute, 30 * time.Second} {
		when, err := scheduler.ParseCron("* * * * *", duration)
		require.NoError(b, err)
		policy := scheduler.Policy{LeadTime: 5 * time.Minute, Windows: []scheduler.Window{{When: when, NodeCount: new(1)}}}
		b.Run(duration.String(), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				scheduler.Plan(policy, scheduler.Interval{Start: monday, End: monday.AddDate(2, 0, 0)}, nil)
			}
		})
	}
}
