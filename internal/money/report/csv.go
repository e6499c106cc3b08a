package report

import (
	"encoding/csv"
	"io"
	"regexp"
	"strconv"

	"github.com/forewarm/forewarm/internal/server/api"
)

// notText is what a spreadsheet would read as a formula, a number, a date or a truth value: 007, 1e5, mar1 or true.
var notText = regexp.MustCompile(`(?i)^([^a-z]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-.]?\d+$)`)

// WriteCSV writes a report's rows, with the names of their JSON fields. A figure that is not known is an empty cell.
func WriteCSV(w io.Writer, report api.Report) error {
	records := [][]string{append(KeyColumns(report.By), "nodeHours", "cost", "warmStarts", "coldStarts", "savedStarts", "savedSeconds")}
	for _, row := range report.Rows {
		row.Pool, row.Team = text(row.Pool), text(row.Team)
		records = append(records, append(KeyCells(report.By, row),
			number(&row.NodeHours), number(row.Cost), number(row.WarmStarts), number(row.ColdStarts), number(row.SavedStarts), number(row.SavedSeconds)))
	}
	return csv.NewWriter(w).WriteAll(records)
}

// KeyColumns names the columns that tell a report's rows apart.
func KeyColumns(by string) []string {
	return KeyCells(by, api.ReportRow{Day: "day", Pool: "pool", Team: "team"})
}

// KeyCells gives a row's cells in those columns.
func KeyCells(by string, row api.ReportRow) []string {
	switch by {
	case "day":
		return []string{row.Day}
	case "team":
		return []string{row.Team}
	}
	return []string{row.Pool, row.Team}
}

// text keeps a name from being changed, with the apostrophe that marks text in a spreadsheet.
func text(name string) string {
	if notText.MatchString(name) {
		return "'" + name
	}
	return name
}

func number[T int | float64](figure *T) string {
	if figure == nil {
		return ""
	}
	return strconv.FormatFloat(float64(*figure), 'f', -1, 64)
}
