package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/forewarm/forewarm/internal/server/api"
)

// changesPool gives a command a body that makes one change and prints its outcome.
func changesPool(cmd *cobra.Command, change func(*session) (api.Outcome, error)) *cobra.Command {
	return callsAPI(cmd, func(s *session) error {
		outcome, err := change(s)
		if err != nil {
			return err
		}
		s.warn(outcome.Warnings)
		return printData(s.stdout, s.output, outcome, func(w io.Writer) {
			tableRow(w, outcome.Message)
			if status := outcome.Status; status != nil {
				tableRow(w, fmt.Sprintf("It wants %d. %s", status.DesiredPods, status.Decision.Reason))
			}
		})
	})
}

func addExpiryFlag(cmd *cobra.Command) *length {
	return addLengthFlag(cmd, "ttl", "let the change expire after this long (default: never)")
}

func newResetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "reset POOL [FIELD...]",
		Short:   "Drop a pool's overrides, so that the file applies again",
		Example: "  forewarm reset web\n  forewarm reset web nodeCount hardwareProfile.cpu",
		Args:    cobra.MinimumNArgs(1),
	}
	return changesPool(cmd, func(s *session) (api.Outcome, error) { return s.Reset(s.ctx, s.pool(), s.args[1:]...) })
}

func newTerminateCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "terminate POOL", Short: "Remove a pool that ensure made, with its objects and holds", Args: cobra.ExactArgs(1)}
	return changesPool(cmd, func(s *session) (api.Outcome, error) { return s.Terminate(s.ctx, s.pool()) })
}

func newReconcileCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "reconcile POOL", Short: "Decide and apply a pool now", Args: cobra.ExactArgs(1)}
	return changesPool(cmd, func(s *session) (api.Outcome, error) { return s.Reconcile(s.ctx, s.pool()) })
}

func newSuspendCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "suspend POOL", Short: "Remove a pool's placeholders, whatever asks for them", Args: cobra.ExactArgs(1)}
	ttl := addExpiryFlag(cmd)
	return changesPool(cmd, func(s *session) (api.Outcome, error) { return s.Suspend(s.ctx, s.pool(), ttl.text) })
}

func newResumeCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "resume POOL", Short: "End a pool's suspension", Args: cobra.ExactArgs(1)}
	ttl := addExpiryFlag(cmd)
	return changesPool(cmd, func(s *session) (api.Outcome, error) { return s.Resume(s.ctx, s.pool(), ttl.text) })
}

func newBreakerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "breaker POOL open|close",
		Short: "Mark every image-cache pod ready, whatever it has pulled, or stop doing so",
		Long:  "Open the circuit breaker to mark every image-cache pod ready, whatever it has pulled. on and off also mean open and close.",
		Args:  cobra.ExactArgs(2),
	}
	ttl := addExpiryFlag(cmd)
	return changesPool(cmd, func(s *session) (api.Outcome, error) {
		open, known := map[string]bool{"open": true, "close": false, "on": true, "off": false}[s.args[1]]
		if !known {
			return api.Outcome{}, wrongCall(fmt.Errorf("write open or close, not %q", s.args[1]))
		}
		return s.SetBreaker(s.ctx, s.pool(), open, ttl.text)
	})
}
