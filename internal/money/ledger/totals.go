package ledger

import "math"

// Totals is what was spent and gained.
type Totals struct {
	// Seconds is the time of each placeholder, added up. Cost leaves out the part that is UnpricedSeconds.
	Seconds, UnpricedSeconds float64
	// UnscheduledSeconds is the part that holds, triggers and forecasts asked for beyond the schedule.
	UnscheduledSeconds float64
	Cost               float64
	SavedSeconds       float64

	WarmStarts, ColdStarts, SavedStarts int32
	// Cost is unknown unless HasCost, and the starts unless HasStarts.
	HasCost, HasStarts bool
}

// Add adds other totals to these.
func (t *Totals) Add(other Totals) {
	t.Seconds += other.Seconds
	t.UnpricedSeconds += other.UnpricedSeconds
	t.UnscheduledSeconds += other.UnscheduledSeconds
	t.Cost += other.Cost
	t.SavedSeconds += other.SavedSeconds
	t.WarmStarts += other.WarmStarts
	t.ColdStarts += other.ColdStarts
	t.SavedStarts += other.SavedStarts
	t.HasCost, t.HasStarts = t.HasCost || other.HasCost, t.HasStarts || other.HasStarts
}

// shorten drops the noise of floating point, which would double the stored size.
func (t *Totals) shorten() {
	for _, seconds := range []*float64{&t.Seconds, &t.UnpricedSeconds, &t.UnscheduledSeconds, &t.SavedSeconds} {
		*seconds = math.Round(*seconds*1e3) / 1e3
	}
	t.Cost = math.Round(t.Cost*1e9) / 1e9
}

// Entry is some of a pool's totals on one day, under the team that it then had.
type Entry struct {
	Day  Day
	Team string
	Totals
}
