package daemon

import (
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/forewarm/forewarm/internal/snapshot"
	"github.com/forewarm/forewarm/internal/source"
	"github.com/forewarm/forewarm/internal/watch"
	"github.com/forewarm/forewarm/internal/workload"
	"github.com/forewarm/forewarm/scheduler"
)

const percentageStaleAfter = 15 * time.Minute

// observe gathers the decision's inputs from what the sources hold. None of them blocks.
func (p *pass) observe() {
	p.pool.Inputs.Current = p.current
	p.observeCalendars()
	p.observeHolds()
	p.observePods()
	p.observeTriggers()
	p.observeForecast()
}

func (p *pass) observeCalendars() {
	p.pool.Inputs.Calendars = p.calendars.Get()
	for _, name := range source.CalendarsOf(p.pool.Config) {
		p.noteFailing("Calendar", "calendar "+name, p.calendars.Problem(name))
	}
}

func (p *pass) observeHolds() {
	for _, hold := range p.stored.LiveHolds(p.now) {
		p.pool.Inputs.Holds = append(p.pool.Inputs.Holds, scheduler.Hold{
			ID: hold.ID, Interval: scheduler.Interval{Start: hold.StartAt, End: hold.ExpiresAt},
			NodeCount: hold.NodeCount, Floor: hold.Floor, Selector: hold.PodSelector, NoRefill: hold.NoRefill,
		})
	}
}

func (p *pass) observePods() {
	pool := p.pool.Config
	selectors := map[string]labels.Selector{}
	needsOwn := source.CountsPods(pool)
	for _, hold := range p.pool.Inputs.Holds {
		switch {
		case hold.Floor == 0:
		case hold.Selector == "":
			needsOwn = true
		case selectors[hold.Selector] == nil:
			selector, err := labels.Parse(hold.Selector)
			if p.noteFailing("Pods", "the podSelector of hold "+hold.ID, err); err == nil {
				selectors[hold.Selector] = selector
			}
		}
	}
	switch {
	case needsOwn && pool.PodSelector != nil:
		selectors[""] = pool.PodSelector
	case needsOwn && pool.Workload == nil:
		p.noteFailing("Pods", "real pods", errors.New("a hold has a floor, but the pool no longer has a podSelector or workload"))
	}
	counts, err := p.pods.Count(pool.Name, selectors, pool.PodNamespaces, pool.Spec.Requests)
	p.noteFailing("Pods", "real pods", err)
	p.pool.Inputs.RealPods, p.pool.UnplacedPods = map[string]int{}, map[string]int{}
	for selector, count := range counts {
		p.pool.Inputs.RealPods[selector], p.pool.UnplacedPods[selector] = count.All, count.Unplaced
	}
}

// observePercentage takes nil for a workload that cannot be seen.
func (p *pass) observePercentage(followed *workload.Workload) {
	pool := p.pool.Config
	if pool.Percentage == 0 {
		return
	}
	reading := scheduler.Reading{Source: "percentage", ScaleDownDelay: pool.Policy.ScaleDownDelay, StaleAfter: percentageStaleAfter}
	if followed != nil {
		reading.Known, reading.Total = true, source.NodesFor(float64(followed.Replicas)*pool.Percentage, 100)
	}
	p.addReading(reading, false)
}

func (p *pass) observeTriggers() {
	pool := p.pool.Config
	p.pool.Triggers = p.triggers.Read(pool.Name, pool.Triggers)
	for i, polled := range p.pool.Triggers {
		reading := polled.Proposal(pool.Triggers[i])
		reading.ScaleDownDelay = pool.Policy.ScaleDownDelay
		p.addReading(reading, pool.Triggers[i].SubtractPods)
		p.noteFailing("Trigger", "trigger "+polled.Name, polled.Problem)
	}
}

func (p *pass) observeForecast() {
	pool := p.pool.Config
	if pool.Forecast == nil {
		p.forecasts.Remove(pool.Name)
		return
	}
	var holidays []scheduler.Calendar
	for _, name := range pool.Forecast.Holidays {
		if calendar := p.pool.Inputs.Calendars[name]; calendar != nil {
			holidays = append(holidays, calendar)
		}
	}
	p.forecasts.Set(pool, holidays)
	reading := p.forecasts.Reading(pool.Name, p.now)
	p.pool.Forecast = &reading
	p.addReading(reading.Proposal(*pool.Forecast), pool.Forecast.SubtractPods)
	p.noteFailing("Forecast", "forecast", reading.Problem)
}

func (p *pass) addReading(reading scheduler.Reading, subtractPods bool) {
	if subtractPods {
		inUse, known := p.pool.Inputs.RealPods[""]
		reading.InUse, reading.Known = inUse, reading.Known && known
	}
	p.pool.Inputs.Readings = append(p.pool.Inputs.Readings, reading)
}

func (p *pass) noteFailing(reason, what string, err error) {
	if err != nil && !errors.Is(err, watch.ErrLoading) {
		p.problems.add(snapshot.ConditionSourceFailing, reason, fmt.Sprintf("%s: %v.", what, err))
	}
}
