package demandcsv

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var (
	// Spaces and apostrophes only ever group digits.
	plainDigits = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "\u2009", "", "'", "", "’", "", "−", "-")
	spacedWell  = regexp.MustCompile(`^[-+−]?\d{1,3}([ \x{a0}\x{202f}\x{2009}'’]\d{3})+([.,]\d*)?$`)
	withPoint   = regexp.MustCompile(`^[-+]?(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})?(\.\d*)?([eE][-+]?\d+)?$`)
	withComma   = regexp.MustCompile(`^[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d*)?([eE][-+]?\d+)?$`)
	blanks      = []string{"", "-", "–", "—", "na", "n/a", "#n/a", "<na>", "nan", "null", "nil", "none", "undefined", `\n`, "no data"}

	errNotANumber = errors.New("not a number; " + exportPlain)
)

const exportPlain = `export plain values (in Grafana, turn off "Formatted data")`

func isBlank(text string) bool { return slices.Contains(blanks, strings.ToLower(text)) }

func looksNumeric(text string) bool {
	_, pointErr := readNumber(text, '.')
	_, commaErr := readNumber(text, ',')
	return pointErr == nil || commaErr == nil
}

func readNumber(text string, mark rune) (float64, error) {
	if spacedWell.MatchString(text) || strings.HasPrefix(text, "−") {
		text = plainDigits.Replace(text)
	}
	pattern, grouping := withPoint, ","
	if mark == ',' {
		pattern, grouping = withComma, "."
	}
	if !pattern.MatchString(text) {
		if withPoint.MatchString(text) || withComma.MatchString(text) {
			return 0, errors.New("its decimal mark differs from that of the other rows")
		}
		return 0, errNotANumber
	}
	number, err := strconv.ParseFloat(strings.Replace(strings.ReplaceAll(text, grouping, ""), ",", ".", 1), 64)
	if err != nil {
		return 0, errNotANumber
	}
	return number, nil
}

// decimalMark is that of the first number that can be read in only one way.
func decimalMark(cells []cell, chosen string, separator rune) (rune, error) {
	switch chosen {
	case "point":
		return '.', nil
	case "comma":
		return ',', nil
	}
	var doubtful *cell
	for i, cell := range cells {
		point, pointErr := readNumber(cell.text, '.')
		comma, commaErr := readNumber(cell.text, ',')
		switch {
		case pointErr == nil && commaErr != nil:
			return '.', nil
		case pointErr != nil && commaErr == nil:
			return ',', nil
		case point != comma && doubtful == nil:
			doubtful = &cells[i]
		}
	}
	// Where commas part the cells, a point is a decimal point.
	if doubtful != nil && (separator != ',' || strings.Contains(doubtful.text, ",")) {
		return 0, doubtful.fault("the mark may be decimal or may group thousands; add --decimal point or --decimal comma")
	}
	return '.', nil
}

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
