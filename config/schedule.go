package config

import (
	"fmt"
	"time"
	"unicode/utf8"

	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/scheduler"
)

const (
	defaultLeadTime = 5 * time.Minute
	maxWindows      = 1000
	maxWindowName   = 100
	maxPriority     = 1_000_000_000
)

func (p *poolReader) readPolicy(o *object) {
	policy := &p.pool.Policy
	policy.NodeCount = ptr.Deref(p.figure(o, "nodeCount"), 0)
	policy.Floor = ptr.Deref(p.floor(o), 0)
	policy.MaxNodeCount = o.get("maxNodeCount").count()
	policy.LeadTime = o.get("leadTime").duration(defaultLeadTime, 0, week)
	policy.ScaleDownDelay = o.get("scaleDownDelay").duration(0, 0, week)
	policy.Suspended = o.get("suspended").flag()
	policy.Location = o.get("timezone").timezone(p.file.timezone)
	for _, item := range o.get("windows").itemsUpTo(maxWindows) {
		item.fields(func(o *object) { policy.Windows = append(policy.Windows, p.window(o)) })
	}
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

	if printable(window.Name) != window.Name || utf8.RuneCountInString(window.Name) > maxWindowName {
		name.problem("is not a usable name", fmt.Sprintf("write one line of at most %d characters", maxWindowName))
	}
	if window.Name == "" {
		window.Name = when.describe()
	}
	if window.Add && window.Priority != 0 {
		o.get("priority").problem("has no effect on a window with add: true", "remove one of the two")
	}
	setsFigure := false
	for _, key := range []string{"nodeCount", "spareResources", "floor", "floorResources", "maxNodeCount"} {
		setsFigure = setsFigure || o.get(key).set()
	}
	if !setsFigure {
		o.problem("changes nothing while it is open", "add nodeCount, floor or maxNodeCount")
	}
	return window
}

// figure reads nodeCount or floor, which may be given as resources instead.
func (p *poolReader) figure(o *object, key string) *int {
	count, resources := o.get(key), o.get(rivals[key])
	if !resources.set() {
		return count.count()
	}
	refuseBeside(rivals[key], "keep one of the two", count)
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
