package scheduler

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestBoundsFromOutsideThePolicy(t *testing.T) {
	const noRise, noFall = "It may not rise.", "It may not fall."
	team := func(count int) []Cap { return []Cap{{By: "the team", Count: count}} }
	for name, c := range map[string]struct {
		inputs         Inputs
		count, request int
		reason         string
	}{
		"no rise stops at the current count": {Inputs{Current: 2, NoRise: noRise}, 2, 2, noRise},
		"no rise lets it fall":               {Inputs{Current: 7, NoRise: noRise}, 5, 5, "The pool asks for 5."},
		"no fall keeps the current count":    {Inputs{Current: 7, NoFall: noFall}, 7, 7, noFall},
		"no fall lets it rise":               {Inputs{Current: 2, NoFall: noFall}, 5, 5, "The pool asks for 5."},
		"no fall gives way to the own cap":   {Inputs{Current: 20, NoFall: noFall}, 8, 8, noFall},
		"no fall gives way to a shared cap":  {Inputs{Current: 7, NoFall: noFall, Caps: team(3)}, 3, 7, "The pool asks for 5, cut to 3 by the team."},
		"a shared cap leaves the request":    {Inputs{Caps: team(0)}, 0, 5, "The pool asks for 5, cut to 0 by the team."},
		"a loose cap changes nothing":        {Inputs{Caps: team(6)}, 5, 5, "The pool asks for 5."},
	} {
		t.Run(name, func(t *testing.T) {
			decision, _ := Decide(Policy{NodeCount: 5, MaxNodeCount: new(8)}, time.Unix(0, 0), c.inputs, Memory{})
			assert.Equal(t, []int{c.count, c.request}, []int{decision.Count, decision.Request})
			assert.Equal(t, c.reason, decision.Reason)
		})
	}
}
