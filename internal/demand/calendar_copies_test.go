package demand

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand/ics"
	"github.com/forewarm/forewarm/internal/dev/testcalendar"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/scheduler"
)

// calendarServer answers with its document, or with 503 while that is empty.
func calendarServer(t *testing.T, events ...string) (config.Calendar, *atomic.Value) {
	var document atomic.Value
	document.Store(testcalendar.Document(events...))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		text := document.Load().(string)
		if text == "" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		_, _ = io.WriteString(w, text)
	}))
	t.Cleanup(server.Close)
	definition := calendarAt(server.URL + "/hunter2.ics")
	definition.RefreshInterval = time.Hour
	return definition, &document
}

// storeCopy does what the leader and the watch do between them.
func storeCopy(t *testing.T, leader *Calendars, now time.Time) *store.CalendarCopy {
	t.Helper()
	stored, err := leader.CopyToStore("c", now)
	require.NoError(t, err)
	if stored != nil {
		stored.Excerpt, err = ics.DecodeExcerpt([]byte(stored.Occurrences))
		require.NoError(t, err)
		leader.Follow("c", stored)
	}
	return stored
}

const everyDay = "SUMMARY:hunter2 needs 3|DTSTART:20200101T090000Z|RRULE:FREQ=DAILY|DURATION:PT"

func lengthToday(calendars *Calendars) time.Duration {
	first := calendars.Get()["c"].Intervals(scheduler.Interval{Start: time.Now(), End: time.Now().Add(calendarDay)}, time.UTC)[0]
	return first.End.Sub(first.Start)
}

func TestACopyIsWrittenOnlyWhenItChangesOrIsHalfUsed(t *testing.T) {
	definition, document := calendarServer(t, everyDay+"1H")
	leader, now := calendarsWith(t, definition, func() {}), time.Now()
	first := storeCopy(t, leader, now)
	require.NotNil(t, first)
	assert.NotContains(t, first.Source+first.Occurrences, "hunter2")
	assert.Nil(t, storeCopy(t, leader, now.Add(44*calendarDay)))

	document.Store(testcalendar.Document(everyDay + "1H|LOCATION:elsewhere"))
	successor := calendarsWith(t, definition, func() {})
	successor.Follow("c", first)
	assert.Nil(t, storeCopy(t, successor, now), "the document differs, but not its times")

	pattern := regexp.MustCompile(`needs (\d)`)
	successor.setPatterns("p", []countPattern{{calendar: "c", pattern: pattern}})
	assert.Equal(t, 3, storeCopy(t, successor, now).Excerpt.Events(first.Span, time.UTC, pattern)[0].Count)
	assert.NotNil(t, storeCopy(t, successor, now.Add(46*calendarDay)))

	leader.Follow("c", &store.CalendarCopy{Err: assert.AnError})
	assert.NotNil(t, storeCopy(t, leader, now), "a damaged copy is replaced")
	leader.Follow("c", &store.CalendarCopy{Err: store.ErrNewerCalendar})
	assert.Nil(t, storeCopy(t, leader, now))
}

func TestAReplicaUsesTheLaterOfItsFetchAndTheCopy(t *testing.T) {
	definition, document := calendarServer(t, everyDay+"1H")
	early := calendarsWith(t, definition, func() {})
	oldCopy := storeCopy(t, early, time.Now())
	document.Store(testcalendar.Document(everyDay + "2H"))
	late := calendarsWith(t, definition, func() {})
	late.Follow("c", oldCopy)
	assert.Equal(t, 2*time.Hour, lengthToday(late))

	newCopy := storeCopy(t, late, time.Now())
	early.Follow("c", newCopy)
	assert.Equal(t, 2*time.Hour, lengthToday(early))
	assert.Nil(t, storeCopy(t, early, time.Now()), "an older fetch does not replace the copy")

	document.Store("")
	blind := calendarsWith(t, definition, func() {})
	blind.Follow("c", newCopy)
	assert.Equal(t, 2*time.Hour, lengthToday(blind))
	require.ErrorContains(t, blind.Problem("c"), "503 Service Unavailable; its stored copy is in force until")

	ended := *newCopy
	ended.Span.End = time.Now().Add(-time.Second)
	blind.Follow("c", &ended)
	assert.IsType(t, scheduler.PartialCalendar{}, blind.Get()["c"])

	definition.Exclude = "party"
	blind.Set(map[string]config.Calendar{"c": definition})
	assert.Empty(t, blind.Get(), "the copy is of another definition")
}

func TestTheCopyOfABusyCalendarCoversLessTime(t *testing.T) {
	definition, _ := calendarServer(t, slices.Repeat([]string{"DTSTART:20200101T000000Z|DURATION:PT1H|RRULE:FREQ=HOURLY"}, 10)...)
	stored := storeCopy(t, calendarsWith(t, definition, func() {}), time.Now())
	assert.LessOrEqual(t, len(stored.Occurrences), store.MaxCalendarBytes)
	assert.WithinDuration(t, time.Now().Add(45*calendarDay), stored.Span.End, 2*time.Hour)
}

func TestCalendarsShareAFetchUnlessTheirRequestsDiffer(t *testing.T) {
	agents := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		agents <- r.UserAgent()
		_, _ = io.WriteString(w, testcalendar.Document("SUMMARY:a|DTSTART:20270310", "SUMMARY:b|DTSTART:20270312"))
	}))
	defer server.Close()
	a := calendarAt(server.URL)
	a.Match, a.RefreshInterval = "a", time.Hour
	b, browser, other := a, a, a
	b.Match, browser.UserAgent, other.Endpoint.HTTPConfig.FollowRedirects = "b", "Mozilla/5.0", false
	calendars, err := LoadCalendars(t.Context(), map[string]config.Calendar{"a": a, "b": b, "c": browser, "d": other}, strings.Fields("a b c d"))
	require.NoError(t, err)
	require.Len(t, agents, 3)
	assert.ElementsMatch(t, []string{"forewarm", "forewarm", "Mozilla/5.0"}, []string{<-agents, <-agents, <-agents})
	assert.Equal(t, "[03-09 23:00 24h0m0s] [03-11 23:00 24h0m0s]", fmt.Sprint(testcalendar.March(t, calendars.Get()["a"]), testcalendar.March(t, calendars.Get()["b"])))
}

func TestCalendarWarnings(t *testing.T) {
	definition, _ := calendarServer(t, everyDay+"1H")
	definition.Country, definition.Exclude = "IN", "party"
	pool := config.Pool{Name: "hub", Policy: scheduler.Policy{Windows: []scheduler.Window{
		{Name: "right", When: scheduler.OnCalendar("c"), NodeCountPattern: regexp.MustCompile(`needs (\d)`)},
		{Name: "wrong", When: scheduler.OnCalendar("c"), NodeCountPattern: regexp.MustCompile(`Needs (\d)`)},
	}}}
	at := time.Date(2036, 6, 1, 0, 0, 0, 0, time.UTC)
	var messages []string
	for _, warning := range CalendarWarnings(calendarsWith(t, definition, func() {}).Get(), []config.Pool{pool}, scheduler.Interval{Start: at, End: at}) {
		messages = append(messages, warning.Message)
	}
	assert.Equal(t, []string{
		"calendar c: no holidays of IN are known for 2036", `calendar c: exclude "party" matches no event`,
		`calendar c: the nodeCountPattern of window "wrong" in pool hub matches no event`,
	}, messages)
}
