package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/scheduler"
)

// loadPools returns a file and its pools, or only the named one. It prints the file's problems as validate does.
func loadPools(cmd *cobra.Command, path, only string) (*config.File, []config.Pool, error) {
	file, warmPools, err := loadDefinitions(cmd, path)
	if problems, ok := errors.AsType[config.Problems](err); ok {
		printProblems(cmd.ErrOrStderr(), problems)
		return nil, nil, errReported
	} else if err != nil {
		return nil, nil, err
	}
	if i := slices.IndexFunc(warmPools, func(pool config.Pool) bool { return pool.Name == only }); i >= 0 {
		return file, warmPools[i : i+1], nil
	}
	names := file.PoolNames()
	if only != "" {
		names = []string{only}
	}
	pools := make([]config.Pool, len(names))
	for i, name := range names {
		var problems config.Problems
		if pools[i], problems = file.Resolve(name, nil); len(problems) > 0 {
			return nil, nil, problems
		}
	}
	if only == "" {
		pools = append(pools, warmPools...)
	}
	return file, pools, nil
}

// noteAutoLeadTimes says what an offline command uses for a lead time or a size that only the daemon can measure.
func noteAutoLeadTimes(cmd *cobra.Command, pools ...config.Pool) {
	for _, pool := range pools {
		if pool.Spec.FillNode {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: pool %s has fillNode, whose size is measured in the cluster; using the small placeholder that brings its first node, "+
				"so sizes, limits and costs from prices are not the real ones\n", pool.Name)
		}
		if pool.AutoLeadTime {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: pool %s has leadTime: auto, which is measured in the cluster; using %.0fm\n", pool.Name, pool.Policy.LeadTime.Minutes())
		}
	}
}

// scheduleCalendars leaves out a forecast's holidays, which the schedule does not depend on.
func scheduleCalendars(pools []config.Pool) (names []string) {
	for _, pool := range pools {
		names = append(names, pool.Policy.CalendarNames()...)
	}
	return names
}

// loadCalendars warns of events left out. Its error names the calendars whose document is missing.
func loadCalendars(cmd *cobra.Command, file *config.File, names []string) (map[string]scheduler.Calendar, error) {
	calendars, err := demand.LoadCalendars(cmd.Context(), file.Calendars, names)
	if err != nil {
		return nil, err
	}
	var failures []error
	for _, name := range calendars.Names() {
		if problem := calendars.Problem(name); !calendars.Loaded(name) {
			failures = append(failures, fmt.Errorf("calendar %s: %w", name, problem))
		} else if problem != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: calendar %s: %s\n", name, printable(problem.Error()))
		}
	}
	return calendars.Get(), errors.Join(failures...)
}
