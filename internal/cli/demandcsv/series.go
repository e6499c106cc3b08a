package demandcsv

import (
	"fmt"
	"slices"
	"strings"

	"github.com/forewarm/forewarm/internal/condition"
)

// mostListed is how many columns or series an error names.
const mostListed = 10

// findTimeRow is for a file with its times along one row, and a series in each row below. It returns that row, or -1,
// and how many cells of labels come before the times.
func findTimeRow(head []record) (row, labels int) {
	row = slices.IndexFunc(head, func(r record) bool { return slices.ContainsFunc(r.fields, isTime) })
	if row < 0 || row+1 == len(head) {
		return -1, 0
	}
	times := head[row].fields
	labels = slices.IndexFunc(times, isTime)
	if len(times)-labels < 2 || isTime(head[row+1].field(labels)) ||
		slices.ContainsFunc(times[labels:], func(field string) bool { return !isTime(field) }) {
		return -1, 0
	}
	return row, labels
}

// transpose turns a row of times, and the series below it, into the usual layout.
func transpose(rows []record, labels int) []record {
	rows = rows[:min(len(rows), maxColumns+1)]
	header, lines := record{line: rows[0].line, fields: []string{"time"}}, []int{rows[0].line}
	for _, row := range rows[1:] {
		header.fields = append(header.fields, strings.Join(row.fields[:min(labels, len(row.fields))], " "))
		lines = append(lines, row.line)
	}
	records := []record{header}
	for column := labels; column < len(rows[0].fields); column++ {
		r := record{line: rows[0].line, fieldLines: lines}
		for _, row := range rows {
			r.fields = append(r.fields, row.field(column))
		}
		records = append(records, r)
	}
	return records
}

// seriesColumn returns the column of text that tells rows of the same time apart, as in Grafana's "Series to rows", or -1.
func (s sheet) seriesColumn() int {
	for column := range s.width {
		if column == s.timeColumn {
			continue
		}
		namesAt, shared := map[string]string{}, 0
		for _, row := range s.rows {
			at, name := row.field(s.timeColumn), row.field(column)
			if isBlank(name) {
				continue
			}
			if looksMeasured(name) && looksMeasured(s.rows[0].field(column)) {
				break
			}
			if other, seen := namesAt[at]; seen && other != name {
				shared++
			}
			namesAt[at] = name
		}
		if shared > len(s.rows)/10 {
			return column
		}
	}
	return -1
}

// keepSeries keeps the rows of the named series, if the rows hold several. It reports whether the name was one of them.
func (s *sheet) keepSeries(wanted string) (bool, error) {
	column := s.seriesColumn()
	if column < 0 {
		return false, nil
	}
	other := func(row record) bool { return !strings.EqualFold(row.field(column), wanted) }
	if kept := slices.DeleteFunc(slices.Clone(s.rows), other); wanted != "" && len(kept) > 0 {
		s.rows = kept
		return true, nil
	}
	var names []string
	for _, row := range s.rows {
		names = append(names, fmt.Sprintf("%.40q", row.field(column)))
	}
	slices.Sort(names)
	return false, fmt.Errorf("the rows hold several series (%s); choose one with --column, or export their sum(...)", condition.List(slices.Compact(names), mostListed))
}

func (s sheet) listColumns(columns []int) string {
	var names []string
	for _, column := range columns {
		names = append(names, strings.TrimSuffix(fmt.Sprintf("%d %.40q", column+1, s.name(column)), ` ""`))
	}
	return condition.List(names, mostListed)
}
