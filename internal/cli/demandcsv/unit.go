package demandcsv

import (
	"fmt"
	"regexp"
	"strings"
)

var (
	// withUnit is a currency sign, a number, and a unit that does not start like the rest of a number.
	withUnit = regexp.MustCompile(`^(\p{Sc}?)(.*?\d)[ \x{a0}\x{202f}]*([\pL%°\p{Sc}][\pL\p{Sc}%°/ ]*)?$`)
	// Grafana writes a count as "1.2 K", "3 Mil" or "1.2K req/s", and an amount as "1.2 GiB" or "3 kB/s".
	scaledCount  = regexp.MustCompile(`^(K|Mil|Bil|Tri|M|B|T)(?: (.+))?$`)
	scaledAmount = regexp.MustCompile(`^([KMGTPE]i|[kKMGTPE])((?:B|b|p|W|Hz|bps)(?:/s)?)$`)

	countFactors  = map[string]float64{"K": 1e3, "M": 1e6, "Mil": 1e6, "B": 1e9, "Bil": 1e9, "T": 1e12, "Tri": 1e12}
	amountFactors = map[string]float64{
		"k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15, "E": 1e18,
		"Ki": 1 << 10, "Mi": 1 << 20, "Gi": 1 << 30, "Ti": 1 << 40, "Pi": 1 << 50, "Ei": 1 << 60,
	}
	secondsIn = map[string]float64{
		"ns": 1e-9, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "min": 60, "mins": 60,
		"hour": 3600, "hours": 3600, "day": 86400, "days": 86400, "week": 604800, "weeks": 604800,
	}
)

// unit is so many of a base unit, which is empty for a plain count.
type unit struct {
	factor float64
	base   string
}

// cutUnit parts a cell such as "1.2 GiB" into its number and its unit. Any other text comes back whole.
func cutUnit(text string) (string, unit) {
	parts := withUnit.FindStringSubmatch(text)
	if parts == nil {
		return text, unit{factor: 1}
	}
	currency, number, name := parts[1], parts[2], parts[3]
	// A B alone is bytes, unless it follows money.
	if m := scaledCount.FindStringSubmatch(name); m != nil && (name != "B" || currency != "") {
		return number, unit{countFactors[m[1]], currency + m[2]}
	}
	if m := scaledAmount.FindStringSubmatch(name); m != nil {
		return number, unit{amountFactors[m[1]], m[2]}
	}
	if factor, ok := secondsIn[name]; ok {
		return number, unit{factor, "s"}
	}
	return number, unit{1, currency + name}
}

func looksMeasured(text string) bool {
	number, _ := cutUnit(text)
	return looksNumeric(number)
}

// cutUnits leaves only the number in each cell, and returns its factor to the one base unit that all must share.
func cutUnits(cells []cell) (factors []float64, base string, err error) {
	factors = make([]float64, len(cells))
	var first cell
	for i, c := range cells {
		number, unit := cutUnit(c.text)
		if !looksNumeric(number) {
			continue
		}
		switch cells[i].text, factors[i] = number, unit.factor; {
		case strings.Trim(c.text, "0.,") == "": // a zero is the same in any unit
		case first.text == "":
			first, base = c, unit.base
		case unit.base != base:
			return nil, "", c.fault(fmt.Sprintf("its unit differs from that of %.60q on line %d; %s", first.text, first.line, exportPlain))
		}
	}
	return factors, base, nil
}
