package main

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

const (
	requestsPerNode = 200
	historyDays     = 14
	spikeLength     = 3 * time.Minute
	spikeRequests   = 5 * requestsPerNode
)

// demand is made up: a daily curve with some noise, and a spike once an hour.
type demand struct{ firstSpike time.Time }

func (d demand) spiking(at time.Time) bool {
	return (at.Sub(d.firstSpike)%time.Hour+time.Hour)%time.Hour < spikeLength
}

func (d demand) requests(at time.Time) float64 {
	noise := rand.New(rand.NewPCG(uint64(at.Unix()), 0)).NormFloat64()
	requests := (450 + 200*wave(at, 24*time.Hour)) * (1 + 0.04*noise)
	if d.spiking(at) {
		requests += spikeRequests
	}
	return requests
}

// wave runs between -1 and 1, and is lowest at the start of each period.
func wave(at time.Time, period time.Duration) float64 {
	return -math.Cos(2 * math.Pi * float64(at.Sub(at.Truncate(period))) / float64(period))
}

func (d demand) series(times ...time.Time) []testcluster.Series {
	requests := testcluster.Series{Name: "demo_generated_requests_per_second"}
	queued := testcluster.Series{Name: "demo_generated_jobs_queued"}
	for _, at := range times {
		requests.Samples = append(requests.Samples, testcluster.Sample{Time: at, Value: d.requests(at)})
		queued.Samples = append(queued.Samples, testcluster.Sample{Time: at, Value: math.Round(22 + 16*wave(at, 10*time.Minute))})
	}
	return []testcluster.Series{requests, queued}
}

func (s *setup) startPrometheus(ctx context.Context) (err error) {
	fmt.Printf("Starting a real Prometheus with %d days of generated history.\n", historyDays)
	if s.prometheus, err = testcluster.StartPrometheus(ctx, testcluster.PrometheusOptions{}); err != nil {
		return err
	}
	now := time.Now().Truncate(time.Minute)
	s.demand = demand{firstSpike: now.Add(s.firstSpike).Truncate(time.Minute)}
	var minutes []time.Time
	for at := now.Add(-historyDays * 24 * time.Hour); !at.After(now); at = at.Add(time.Minute) {
		minutes = append(minutes, at)
	}
	return s.prometheus.Load(ctx, s.demand.series(minutes...)...)
}
