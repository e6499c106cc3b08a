// Package report turns the ledger into the rows, the advice and the CSV of forewarm report.
package report

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/forewarm/forewarm/internal/money/ledger"
	"github.com/forewarm/forewarm/internal/server/api"
)

// mostDays bounds a report by day, which has a row for each.
const mostDays = 3660

// Query is an api.ReportQuery that has been checked, with its defaults filled in.
type Query struct {
	Days           ledger.Days
	By, Pool, Team string
}

// ParseQuery gives this month by pool for an empty query. A lone from runs until today, and a lone until from the first of its month.
func ParseQuery(written api.ReportQuery, today ledger.Day) (Query, error) {
	query := Query{Days: today.Month(), By: cmp.Or(written.By, "pool"), Pool: written.Pool, Team: written.Team}
	if !slices.Contains([]string{"pool", "team", "day"}, query.By) {
		return query, fmt.Errorf("by is pool, team or day, not %.40q", query.By)
	}
	if written.Month != "" {
		first, err := ledger.ParseDay(written.Month + "-01")
		switch query.Days = first.Month(); {
		case written.From != "" || written.Until != "":
			return query, errors.New("give a month, or from and until, but not both")
		case err != nil:
			return query, fmt.Errorf("the month %.40q is not written as 2027-01", written.Month)
		}
		return query, nil
	}

	var err error
	if written.Until != "" {
		if query.Days.Last, err = ledger.ParseDay(written.Until); err != nil {
			return query, fmt.Errorf("until %.40q is not a date such as 2027-01-31", written.Until)
		}
		query.Days.First = query.Days.Last.Month().First
	}
	if written.From != "" {
		if query.Days.First, err = ledger.ParseDay(written.From); err != nil {
			return query, fmt.Errorf("from %.40q is not a date such as 2027-01-01", written.From)
		}
		if written.Until == "" {
			query.Days.Last = max(today, query.Days.First)
		}
	}
	switch length := query.Days.Last - query.Days.First; {
	case length < 0:
		return query, fmt.Errorf("from %s is after until %s", query.Days.First, query.Days.Last)
	case length >= mostDays:
		return query, fmt.Errorf("a report covers at most %d days, and the ledger keeps %d", mostDays, ledger.KeptDays)
	}
	return query, nil
}
