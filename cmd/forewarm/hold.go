package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/forewarm/forewarm/internal/server/api"
)

func newHoldCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "hold POOL (--node-count N | --floor N) --ttl D",
		Short: "Ask a pool for capacity, for a time",
		Example: "  forewarm hold web --node-count 20 --ttl 1h --wait\n" +
			"  forewarm hold ci --floor 100 --selector job=nightly --refill=false --start-at +10m --ttl 2h --id \"$RUN_ID\"",
		Args: cobra.ExactArgs(1),
	}
	var request api.HoldRequest
	flags := cmd.Flags()
	nodeCount := flags.Int("node-count", 0, "spare placeholders, on top of whatever runs")
	floor := flags.Int("floor", 0, "a total, toward which real pods count")
	ttl := addLengthFlag(cmd, "ttl", "how long the hold lasts, from its start")
	flags.StringVar(&request.ID, "id", "", "the hold's name; the same id replaces and renews (default: a new one)")
	flags.StringVar(&request.StartAt, "start-at", "", "when the capacity is needed: a `time` in RFC 3339, or +10m (default: now)")
	flags.StringVarP(&request.PodSelector, "selector", "l", "", "the real pods of a floor (default: the pool's)")
	refill := flags.Bool("refill", true, "buy a floor's capacity again as its pods finish")
	flags.StringVar(&request.Reason, "reason", "", "a note for people")
	wait := flags.Bool("wait", false, "exit only once the whole hold is warm")
	timeout := addLengthFlag(cmd, "timeout", "how long --wait waits; 0 is for ever (default: until the hold expires)")
	requireFlags(cmd, "ttl")
	cmd.MarkFlagsOneRequired("node-count", "floor")
	cmd.MarkFlagsMutuallyExclusive("node-count", "floor")

	return callsAPI(cmd, func(s *session) error {
		// A script's unset variable would otherwise make a new hold with each retry, or count the wrong pods.
		for _, name := range []string{"id", "start-at", "selector"} {
			if flags.Changed(name) && flags.Lookup(name).Value.String() == "" {
				return wrongCall(fmt.Errorf("--%s is empty; give it a value, or leave it out", name))
			}
		}
		request.TTL, request.Refill, request.NodeCount = ttl.text, refill, nodeCount
		if flags.Changed("floor") {
			request.NodeCount, request.Floor = nil, floor
		}
		hold, err := s.PutHold(s.ctx, s.pool(), request)
		if err != nil {
			return err
		}
		s.warn(hold.Warnings)
		if *wait {
			s.note("Hold %s is accepted, until %s.", hold.ID, localTime(hold.ExpiresAt))
			return s.waitForHold(hold.ID, timeout)
		}
		if hold.Cap != nil {
			s.note("Warning: %s", hold.Message)
		}
		return s.printHold(hold)
	})
}

func (s *session) printHold(hold api.Hold) error {
	return printData(s.stdout, s.output, hold, func(w io.Writer) { holdTable(w, []api.Hold{hold}) })
}

func newReleaseCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "release POOL ID", Short: "End a hold", Args: cobra.ExactArgs(2)}
	return callsAPI(cmd, func(s *session) error {
		release, err := s.Release(s.ctx, s.pool(), s.args[1])
		if err != nil {
			return err
		}
		s.warn(release.Warnings)
		return printData(s.stdout, s.output, release, func(w io.Writer) {
			if release.Released {
				fmt.Fprintf(w, "Hold %s is released.\n", printable(release.ID))
			} else {
				fmt.Fprintf(w, "Pool %s has no hold %s; there is nothing to release.\n", printable(release.Pool), printable(release.ID))
			}
		})
	})
}
