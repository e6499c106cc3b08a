package demandcsv

import (
	"errors"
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
