package source

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/forewarm/forewarm/forecast"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	forecastOutlookInterval = 15 * time.Minute
	// forecastHolidayMemory covers the longest history, and the days that its first day is compared with.
	forecastHolidayMemory = 60 * 24 * time.Hour
)

// forecastModel is one pool's model, and what it was fitted with.
type forecastModel struct {
	model    *forecast.Model
	settings forecastSettings
	resets   int
	// holidays keeps the answers that the model was given, to tell whether a change of calendar concerns it.
	holidays map[time.Time]bool

	newest    time.Time
	outlook   []ForecastPoint
	outlookAt time.Time
}

// fits reports whether the model can go on with these settings, and if so takes over their calendars.
func (m *forecastModel) fits(settings forecastSettings, history *forecastHistory) bool {
	if m.model == nil || m.resets != history.resets || !m.settings.sameModel(settings) {
		return false
	}
	same := func(a, b scheduler.Calendar) bool { return reflect.ValueOf(a).Comparable() && a == b }
	if !slices.EqualFunc(m.settings.holidays, settings.holidays, same) {
		for day, holiday := range m.holidays {
			if IsHoliday(settings.holidays, day) != holiday {
				return false
			}
		}
	}
	m.settings = settings
	return true
}

func (m *forecastModel) fit(settings forecastSettings, query forecastQuery, history *forecastHistory) (err error) {
	*m = forecastModel{settings: settings, resets: history.resets, holidays: map[time.Time]bool{}}
	samples := history.since(time.Time{})
	m.model, err = forecast.Fit(samples, forecast.Options{
		Step: query.step, History: query.history, Lead: settings.lead, Quantile: settings.quantile,
		Location: settings.zone, Holiday: m.isHoliday,
	})
	if err == nil {
		m.newest = samples[len(samples)-1].At
	}
	return err
}

func (m *forecastModel) isHoliday(at time.Time) bool {
	noon := time.Date(at.Year(), at.Month(), at.Day(), 12, 0, 0, 0, at.Location())
	holiday, known := m.holidays[noon]
	if !known {
		holiday = IsHoliday(m.settings.holidays, noon)
		maps.DeleteFunc(m.holidays, func(day time.Time, _ bool) bool { return noon.Sub(day) > forecastHolidayMemory })
		m.holidays[noon] = holiday
	}
	return holiday
}

// read shows the model the steps that it has not seen. The history must end with a usable value.
func (m *forecastModel) read(settings forecastSettings, history *forecastHistory) ForecastReading {
	prediction := m.model.Bound(history.since(m.newest), history.at(len(history.values)))
	m.newest = prediction.At
	if prediction.At.Sub(m.outlookAt) >= forecastOutlookInterval {
		m.outlook, m.outlookAt = nil, prediction.At
		for _, point := range m.model.Outlook(forecastOutlookInterval) {
			m.outlook = append(m.outlook, ForecastPoint{point.At, point.Demand, point.Bound})
		}
	}
	reading := ForecastReading{
		Known: true, At: prediction.At, Demand: prediction.Demand, LowestDemand: prediction.Demand,
		Bound: prediction.Bound, Method: string(prediction.Method), Outlook: m.outlook,
	}
	for _, sample := range history.since(ReactionStart(prediction.At, settings.reactionTime, history.step)) {
		reading.LowestDemand = min(reading.LowestDemand, sample.Value)
	}
	if accuracy, known := m.model.Accuracy(); known {
		reading.Coverage, reading.CostRatio = &accuracy.Coverage, &accuracy.CostRatio
	}
	return reading
}

// ReactionStart is where the reaction time before a sample begins. It is rounded up to whole steps, since
// demand may have risen just before the sample.
func ReactionStart(sample time.Time, reactionTime, step time.Duration) time.Time {
	return sample.Add(-(reactionTime + step - 1).Truncate(step))
}

// IsHoliday reports whether any of the calendars touches the day that holds an instant, in that instant's zone.
func IsHoliday(calendars []scheduler.Calendar, at time.Time) bool {
	date := time.Date(at.Year(), at.Month(), at.Day(), 0, 0, 0, 0, time.UTC)
	day := scheduler.WallInterval(date, date.AddDate(0, 0, 1), at.Location())
	for _, calendar := range calendars {
		if calendar == nil {
			continue
		}
		for _, interval := range calendar.Intervals(day, at.Location()) {
			if interval.Start.Before(day.End) && interval.End.After(day.Start) {
				return true
			}
		}
	}
	return false
}
