package scheduler

import "time"

// Cap is an upper bound on the count.
type Cap struct {
	// By is maxNodeCount, limits, suspended, frozen for Inputs.NoRise, or that of one of Inputs.Caps.
	By    string `json:"by"`
	Count int    `json:"count"`
	// Until is when one of Inputs.Caps ends; zero is never.
	Until time.Time `json:"until,omitzero"`
}

// lowest gives the lowest of the ceiling and the caps that are in force, and notes when that may change.
func (p *pass) lowest(ceiling Cap, caps []Cap) Cap {
	for _, outside := range caps {
		if outside.Count < ceiling.Count && (outside.Until.IsZero() || outside.Until.After(p.now)) {
			ceiling = outside
		}
	}
	p.changesAt(ceiling.Until)
	return ceiling
}

func (p Policy) ceiling(maxNodeCount int) Cap {
	switch {
	case p.Suspended:
		return Cap{By: "suspended"}
	case p.Limit != nil && *p.Limit < maxNodeCount:
		return Cap{By: "limits", Count: *p.Limit}
	default:
		return Cap{By: "maxNodeCount", Count: maxNodeCount}
	}
}

// cutting returns the cap if it cuts the request. A suspension is worth saying even if nothing asks.
func (c Cap) cutting(request int) *Cap {
	if request <= c.Count && c.By != "suspended" {
		return nil
	}
	return &c
}
