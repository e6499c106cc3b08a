package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/scheduler"
)

const longestPlan = 2 * 366 * 24 * time.Hour

// planRow is one element of plan's JSON.
type planRow struct {
	Pool string `json:"pool"`
	scheduler.Step
}

// poolPlan is one pool's schedule over a span.
type poolPlan struct {
	pool  config.Pool
	span  scheduler.Interval
	steps []scheduler.Step
}

func newPlanCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan --config FILE",
		Short: "Show the schedule ahead",
		Long: "Show what each pool's windows will ask for: a chart, every change, and the node-hours.\n" +
			"It needs no cluster, and fetches only calendars. Forecasts, triggers and holds are not part of it.",
		Example: "  forewarm plan --config examples/weekdays.yaml\n" +
			"  forewarm plan --config forewarm.yaml --pool web --from 2027-03-22 --for 2w --output json",
		Args: cobra.NoArgs,
	}
	path, output := addConfigFlag(cmd), addOutputFlag(cmd)
	requireFlags(cmd, "config")
	only := cmd.Flags().String("pool", "", "show only this `pool`")
	from := addPoolTimeFlag(cmd, "from", "where the plan starts")
	length := cmd.Flags().String("for", "168h", "how far ahead to look, as a `duration` such as 48h, 7d or 2w")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ahead, err := config.ParseDuration(*length)
		if err == nil && (ahead == 0 || ahead > longestPlan) {
			err = errors.New("write a duration above 0, of at most two years")
		}
		if err != nil {
			return wrongCall(fmt.Errorf("--for: %w", err))
		}
		file, pools, err := loadPools(cmd, *path, *only)
		if err != nil {
			return err
		}
		calendars, err := loadCalendars(cmd, file, scheduleCalendars(pools))
		if err != nil {
			return err
		}
		rows, plans := []planRow{}, make([]poolPlan, len(pools))
		for i, pool := range pools {
			span := scheduler.Interval{Start: from.in(pool), End: from.in(pool).Add(ahead)}
			plans[i] = poolPlan{pool, span, scheduler.Plan(pool.Policy, span, calendars)}
			for _, step := range plans[i].steps {
				rows = append(rows, planRow{pool.Name, step})
			}
		}
		return printData(cmd.OutOrStdout(), output, rows, func(w io.Writer) { printPlans(w, plans) })
	}
	return cmd
}

// poolTime is a flag for an instant. One written with no offset is read in each pool's own zone.
type poolTime struct {
	text   string
	time   time.Time
	isWall bool
}

func addPoolTimeFlag(cmd *cobra.Command, name, usage string) *poolTime {
	flag := &poolTime{time: time.Now().Truncate(time.Second)}
	cmd.Flags().Var(flag, name, usage+": 2027-03-01T09:00:00Z, or 2027-03-01T09:00 or 2027-03-01 in the pool's time zone")
	return flag
}

func (p *poolTime) String() string { return cmp.Or(p.text, "now") }
func (p *poolTime) Type() string   { return "time" }

func (p *poolTime) Set(text string) error {
	if text == "now" {
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly} {
		if parsed, err := time.Parse(layout, strings.Replace(strings.ToUpper(text), " ", "T", 1)); err == nil && parsed.Year() >= 1970 && parsed.Year() < 9000 {
			*p = poolTime{text, parsed, !strings.Contains(layout, "Z")}
			return nil
		}
	}
	return errors.New("write a time such as 2027-03-01T09:00:00Z, 2027-03-01T09:00 or 2027-03-01")
}

func (p *poolTime) in(pool config.Pool) time.Time {
	if p.isWall {
		return scheduler.WallInterval(p.time, p.time, pool.Policy.Location).Start
	}
	return p.time
}
