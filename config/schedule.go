package config

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/scheduler"
)

const (
	defaultLeadTime = 5 * time.Minute
	maxRamp         = 24 * time.Hour
	maxWindows      = 1000
	maxWindowName   = 100
	maxPriority     = 1_000_000_000
)

func (p *poolReader) readPolicy(o *object) {
	policy := &p.pool.Policy
	policy.NodeCount = ptr.Deref(p.figure(o, "nodeCount"), 0)
	policy.Floor = ptr.Deref(p.floor(o), 0)
	policy.MaxNodeCount = o.get("maxNodeCount").count()
	p.readLeadTime(o.get("leadTime"))
	policy.Ramp = o.get("ramp").duration(0, 0, maxRamp)
	policy.ScaleDownDelay = o.get("scaleDownDelay").duration(0, 0, week)
	policy.Suspended = o.get("suspended").flag()
	policy.Location = o.get("timezone").timezone(p.file.timezone)
	for _, item := range o.get("windows").itemsUpTo(maxWindows) {
		withDaysRejoined(item).fields(func(o *object) { policy.Windows = append(policy.Windows, p.window(o)) })
	}
}

func (p *poolReader) readLeadTime(v value) {
	p.pool.Policy.LeadTime = defaultLeadTime
	if p.pool.AutoLeadTime = strings.EqualFold(v.peek(), "auto"); !p.pool.AutoLeadTime {
		p.pool.Policy.LeadTime = v.duration(defaultLeadTime, 0, week)
	}
}

// withDaysRejoined reads {days: mon,wed} as it was meant. No field is named like a day, so nothing else can be meant.
func withDaysRejoined(window value) value {
	if !window.is(mapNode) {
		return window
	}
	joined := &node{kind: mapNode, line: window.node.line}
	for _, e := range window.node.entries {
		if last := len(joined.entries) - 1; last >= 0 && joined.entries[last].key == "days" && e.continues(joined.entries[last]) {
			if _, err := parseDays(e.key); err == nil {
				days := &joined.entries[last]
				days.node = &node{kind: scalarNode, line: days.node.line, text: days.node.text + "," + e.key}
				continue
			}
		}
		joined.entries = append(joined.entries, e)
	}
	window.node = joined
	return window
}

func (p *poolReader) window(o *object) scheduler.Window {
	name, when := o.get("name"), readTiming(o)
	window := scheduler.Window{
		Name:         name.text(),
		Location:     o.get("timezone").timezone(p.pool.Policy.Location),
		Except:       o.get("except").words(p.file.calendarName),
		During:       o.get("during").words(p.file.calendarName),
		NodeCount:    p.figure(o, "nodeCount"),
		Floor:        p.floor(o),
		MaxNodeCount: o.get("maxNodeCount").count(),
		Priority:     ptr.Deref(o.get("priority").integer(-maxPriority, maxPriority), 0),
		Add:          o.get("add").flag(),
	}
	window.When = when.recurrence(p.file, window.Location)
	p.readEventCounts(o, &window)

	if printable(window.Name) != window.Name || utf8.RuneCountInString(window.Name) > maxWindowName {
		name.problem("is not a usable name", fmt.Sprintf("write one line of at most %d characters", maxWindowName))
	}
	if window.Name == "" {
		window.Name = when.describe()
	}
	if window.Add && window.Priority != 0 {
		o.get("priority").problem("has no effect on a window with add: true", "remove one of the two")
	}
	if refill := o.get("refill"); o.get("floor").set() || o.get("floorResources").set() {
		window.NoRefill = refill.set() && !refill.flag()
	} else {
		refill.refused("applies only to a window's floor", "write floor in place of nodeCount, or remove it")
	}
	setsFigure := false
	for _, key := range []string{"nodeCount", "nodeCountPattern", "spareResources", "floor", "floorResources", "maxNodeCount"} {
		setsFigure = setsFigure || o.get(key).set()
	}
	if !setsFigure {
		o.problem("changes nothing while it is open", "add nodeCount, floor or maxNodeCount")
	}
	return window
}

// figure reads nodeCount or floor, which may be given as resources instead.
func (p *poolReader) figure(o *object, key string) *int {
	count, resources := o.get(key), o.get(alternatives[key])
	if !resources.set() {
		return count.count()
	}
	refuseBeside(alternatives[key], "keep one of the two", count)
	return p.placeholdersFor(resources)
}

func (p *poolReader) floor(o *object) *int {
	floor := p.figure(o, "floor")
	if ptr.Deref(floor, 0) == 0 {
		return floor
	}
	if written := o.get("floor"); written.set() {
		p.needRealPods(written)
	} else {
		p.needRealPods(o.get("floorResources"))
	}
	return floor
}
