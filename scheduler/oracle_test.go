package scheduler_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

var oracleRounds = flag.Int("oracle-rounds", 25, "random policies for each clock change")

// The oracle works one minute at a time, and shares no arithmetic with the scheduler.
type oracle struct {
	from   time.Time
	length int
	zone   *time.Location
	// walls is each minute's wall-clock reading, as minutes since 1970.
	walls []int
}

// A sketch is a window in terms that the oracle reads directly.
type sketch struct {
	window scheduler.Window
	// startsAt says whether a wall-clock reading starts an occurrence.
	startsAt func(wall time.Time) bool
	// One of wallLength and elapsed is set, in minutes.
	wallLength, elapsed int
	exceptDay           int // days since 1970, or zero
}

func newOracle(from time.Time, length int, zone *time.Location) *oracle {
	o := &oracle{from: from, length: length, zone: zone}
	for minute := range length {
		at := o.at(minute)
		_, offset := at.In(zone).Zone()
		o.walls = append(o.walls, int(at.Unix()+int64(offset))/60)
	}
	return o
}

func (o *oracle) at(minute int) time.Time { return o.from.Add(time.Duration(minute) * time.Minute) }

// minuteOf is the first minute that reads wall, or for a skipped reading the one that would have without the change.
func (o *oracle) minuteOf(wall int) int {
	for minute, reading := range o.walls {
		if reading == wall {
			return minute
		}
		if reading > wall {
			return minute - 1 + wall - o.walls[minute-1]
		}
	}
	return o.length + wall - o.walls[o.length-1] - 1
}

func (o *oracle) open(s sketch) []bool {
	open := make([]bool, o.length)
	for wall := o.walls[0]; wall <= o.walls[o.length-1]; wall++ {
		if !s.startsAt(time.Unix(int64(wall)*60, 0).UTC()) {
			continue
		}
		start := o.minuteOf(wall)
		end := start + s.elapsed
		if s.wallLength > 0 {
			if end = o.minuteOf(wall + s.wallLength); end <= start {
				end = start + s.wallLength
			}
		}
		if s.exceptDay > 0 {
			dayStart, dayEnd := o.minuteOf(s.exceptDay*1440), o.minuteOf(s.exceptDay*1440+1440)
			if dayEnd <= dayStart {
				dayEnd = dayStart + 1440
			}
			if start >= dayStart && start < dayEnd {
				continue
			}
		}
		for minute := start; minute < min(end, o.length); minute++ {
			open[minute] = true
		}
	}
	return open
}

func (o *oracle) timeline(policy scheduler.Policy, sketches []sketch, base int, figure func(scheduler.Window) *int) []int {
	raw := slices.Repeat([]int{base}, o.length)
	added, priority := make([]int, o.length), slices.Repeat([]int{-1}, o.length)
	for _, s := range sketches {
		value := figure(s.window)
		if value == nil {
			continue
		}
		for minute, open := range o.open(s) {
			switch {
			case !open:
			case s.window.Add:
				added[minute] += *value
			case s.window.Priority > priority[minute], s.window.Priority == priority[minute] && *value > raw[minute]:
				raw[minute], priority[minute] = *value, s.window.Priority
			}
		}
	}
	lead, delay := int(policy.LeadTime.Minutes()), int(policy.ScaleDownDelay.Minutes())
	smoothed := make([]int, o.length)
	for minute := delay; minute+lead < o.length; minute++ {
		for other := minute - delay; other <= minute+lead; other++ {
			smoothed[minute] = max(smoothed[minute], raw[other]+added[other])
		}
	}
	return smoothed
}

// oneDay is a calendar of a single date.
type oneDay int

func (d oneDay) Intervals(_ scheduler.Interval, zone *time.Location) []scheduler.Interval {
	midnight := time.Unix(int64(d)*86400, 0).UTC()
	return []scheduler.Interval{scheduler.WallInterval(midnight, midnight.Add(24*time.Hour), zone)}
}

func randomSketch(t *testing.T, random *rand.Rand, name string, changeDay int) sketch {
	// Clocks change in the small hours, so most edges are put there.
	timeOfDay := func() int {
		if random.IntN(4) == 0 {
			return random.IntN(96) * 15
		}
		return (23*60 + random.IntN(18)*15) % 1440
	}
	s := sketch{window: scheduler.Window{Name: name, Priority: random.IntN(2), Add: random.IntN(5) == 0}}
	start, days := timeOfDay(), [7]bool{}
	var cronDays []string
	for day := range days {
		if days[day] = random.IntN(4) > 0 || day == 3; days[day] {
			cronDays = append(cronDays, strconv.Itoa(day))
		}
	}
	s.startsAt = func(wall time.Time) bool { return days[wall.Weekday()] && wall.Hour()*60+wall.Minute() == start }
	minutes := func(n int) time.Duration { return time.Duration(n) * time.Minute }
	switch random.IntN(4) {
	case 0:
		s.elapsed = 15 + random.IntN(20)*15
		var err error
		s.window.When, err = scheduler.ParseCron(fmt.Sprintf("%d %d * * %s", start%60, start/60, strings.Join(cronDays, ",")), minutes(s.elapsed))
		require.NoError(t, err)
	case 1:
		s.elapsed = 15 + random.IntN(120)*15
		s.window.When = scheduler.Weekly{Days: days, Start: minutes(start), Duration: minutes(s.elapsed)}
	default:
		s.wallLength = (timeOfDay()-start+1439)%1440 + 1 + random.IntN(5)/4*1440
		s.window.When = scheduler.Weekly{Days: days, Start: minutes(start), End: minutes(start + s.wallLength)}
	}
	if random.IntN(4) == 0 {
		s.exceptDay, s.window.Except = changeDay-1+random.IntN(3), []string{name}
	}
	for i, figure := range []**int{&s.window.NodeCount, &s.window.Floor, &s.window.MaxNodeCount} {
		if random.IntN(3) >= i {
			*figure = new(random.IntN(12))
		}
	}
	return s
}

func TestTheSchedulerAgreesWithAMinuteByMinuteOracle(t *testing.T) {
	for _, change := range []struct{ zone, date string }{
		{"America/Santiago", "2026-09-06"}, {"America/Santiago", "2027-04-04"},
		{"Australia/Lord_Howe", "2026-10-04"}, {"Australia/Lord_Howe", "2027-04-04"},
		{"Asia/Beirut", "2027-03-28"}, {"Asia/Beirut", "2026-10-25"},
		{"Pacific/Apia", "2011-12-30"}, {"Europe/Berlin", "2027-03-28"}, {"America/New_York", "2027-11-07"},
	} {
		t.Run(change.zone+" "+change.date, func(t *testing.T) {
			date := utc(change.date + " 00:00")
			// The oracle is right only away from the ends of its span.
			const margin, checked = 5 * 1440, 4 * 1440
			o := newOracle(date.Add(-(margin+checked/2)*time.Minute), margin+checked+1440, zone(change.zone))
			for round := range *oracleRounds {
				compareWithOracle(t, o, rand.New(rand.NewPCG(uint64(round), uint64(date.Unix()))), int(date.Unix()/86400), margin, margin+checked)
			}
		})
	}
}

func compareWithOracle(t *testing.T, o *oracle, random *rand.Rand, changeDay, first, end int) {
	policy := scheduler.Policy{
		NodeCount: random.IntN(4), MaxNodeCount: new(6 + random.IntN(20)), Location: o.zone,
		LeadTime: time.Duration(random.IntN(4)*11) * time.Minute, ScaleDownDelay: time.Duration(random.IntN(3)*17) * time.Minute,
	}
	inputs := scheduler.Inputs{Calendars: map[string]scheduler.Calendar{}, RealPods: map[string]int{"": 0}}
	var sketches []sketch
	for i := range 1 + random.IntN(4) {
		s := randomSketch(t, random, strconv.Itoa(i), changeDay)
		sketches, policy.Windows, inputs.Calendars[s.window.Name] = append(sketches, s), append(policy.Windows, s.window), oneDay(s.exceptDay)
	}
	spares := o.timeline(policy, sketches, policy.NodeCount, func(w scheduler.Window) *int { return w.NodeCount })
	floors := o.timeline(policy, sketches, 0, func(w scheduler.Window) *int { return w.Floor })
	caps := o.timeline(policy, sketches, *policy.MaxNodeCount, func(w scheduler.Window) *int { return w.MaxNodeCount })

	steps := scheduler.Plan(policy, scheduler.Interval{Start: o.at(first), End: o.at(end)}, inputs.Calendars)
	var decision scheduler.Decision
	for minute := first; minute < end; minute++ {
		at, want := o.at(minute), min(max(spares[minute], floors[minute]), caps[minute])
		for len(steps) > 1 && !steps[1].At.After(at) {
			steps = steps[1:]
		}
		// Like the daemon, decide again only when the last decision says so, and now and then for no reason.
		if minute == first || !decision.NextChange.IsZero() && !at.Before(decision.NextChange) || random.IntN(200) == 0 {
			decision, _ = scheduler.Decide(policy, at, inputs, scheduler.Memory{})
		}
		if steps[0].Count != want || decision.Count != want || steps[0].Floor != floors[minute] {
			t.Fatalf("at %s the oracle has %d (floor %d), the plan %+v and the decision %+v\npolicy: %+v",
				at.In(o.zone), want, floors[minute], steps[0], decision, policy)
		}
	}
}
