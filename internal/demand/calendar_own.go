package demand

import (
	"reflect"

	"github.com/forewarm/forewarm/config"
)

// setOwn replaces the calendars that a WarmPool defines.
func (c *Calendars) setOwn(pool string, definitions map[string]config.Calendar) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(definitions) == 0 && c.own[pool] == nil || reflect.DeepEqual(definitions, c.own[pool]) {
		return
	}
	if c.own[pool] = definitions; len(definitions) == 0 {
		delete(c.own, pool)
	}
	c.define()
}

// announce wakes every pool for one of the file's calendars, and only its own pool for a WarmPool's.
func (c *Calendars) announce(altered ...*calendarEntry) {
	for _, entry := range altered {
		if entry.definition.Pool == "" || c.poolChanged == nil {
			c.changed()
			return
		}
		c.poolChanged(entry.definition.Pool)
	}
}
