package main

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/forewarm/forewarm/internal/server/api"
)

const watchEvery = time.Second

func newListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the pools", Args: cobra.NoArgs}
	return callsAPI(cmd, func(s *session) error {
		list, err := s.Pools(s.ctx)
		if err != nil {
			return err
		}
		s.warnOfDaemon(list.Daemon)
		return printData(s.stdout, s.output, list.Pools, func(w io.Writer) { poolTable(w, list.Pools) })
	})
}

func (s *session) warnOfDaemon(daemon api.Daemon) {
	if daemon.ClusterError != "" {
		s.note("Warning: the figures may be out of date: %s", daemon.ClusterError)
	}
	if daemon.ConfigError != "" {
		s.note("Warning: the latest configuration file was refused: %s", daemon.ConfigError)
	}
}

// view is one reading of what status shows.
type view struct {
	table func(io.Writer)
	print func() error
}

func newStatusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status [POOL]", Short: "Show what a pool wants, why, and what is warm", Args: cobra.MaximumNArgs(1)}
	watch := cmd.Flags().BoolP("watch", "w", false, "print it again at each change, until interrupted")
	return callsAPI(cmd, func(s *session) error {
		read := s.viewOfAll
		if len(s.args) == 1 {
			read = s.viewOfPool
		}
		if *watch {
			return s.watch(read)
		}
		view, err := read(s.ctx)
		if err != nil {
			return err
		}
		return view.print()
	})
}

func (s *session) viewOfPool(ctx context.Context) (view, error) {
	status, err := s.Status(ctx, s.pool(), false)
	table := func(w io.Writer) { statusTable(w, status) }
	return view{table, func() error { return printData(s.stdout, s.output, status, table) }}, err
}

func (s *session) viewOfAll(ctx context.Context) (view, error) {
	list, err := s.Pools(ctx)
	table := func(w io.Writer) {
		poolTable(w, list.Pools)
		conditionsOfAll(w, list.Pools)
	}
	return view{table, func() error {
		s.warnOfDaemon(list.Daemon)
		statuses := []api.Status{}
		for i := 0; s.output.value != "table" && i < len(list.Pools); i++ {
			switch status, err := s.Status(ctx, list.Pools[i].Name, false); {
			case err == nil:
				statuses = append(statuses, status)
			case !hasStatus(err, http.StatusNotFound):
				return err
			}
		}
		return printData(s.stdout, s.output, statuses, table)
	}}, err
}

// watch takes a change to be one that shows in the table, since the data also holds the time.
func (s *session) watch(read func(context.Context) (view, error)) error {
	var shown string
	err := s.poll(s.ctx, watchEvery, func(ctx context.Context) (bool, error) {
		view, err := read(ctx)
		if err != nil {
			return false, err
		}
		var text strings.Builder
		if view.table(&text); text.String() == shown {
			return false, nil
		}
		switch s.output.value {
		case "table":
			fmt.Fprintf(s.stdout, "--- %s\n", time.Now().Format(time.TimeOnly))
		case "yaml":
			fmt.Fprintln(s.stdout, "---")
		}
		if err = view.print(); err == nil {
			shown = text.String()
		}
		return false, err
	})
	if s.ctx.Err() != nil {
		return nil // an interrupt is how a watch ends
	}
	return err
}
