// Command demo runs Forewarm on a throw-away control plane with simulated nodes, and measures what warming saves.
// `make demo` starts it.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"
)

type options struct {
	stay       time.Duration // after the measurement; zero is until interrupted
	bootTime   time.Duration
	firstSpike time.Duration
	listen     string
}

func main() { os.Exit(run(os.Args[1:])) }

func run(args []string) int {
	var o options
	flags := flag.NewFlagSet("demo", flag.ContinueOnError)
	flags.DurationVar(&o.stay, "for", 0, "how long to stay up after the measurement, such as 30s or 5m (default: until Ctrl-C)")
	flags.DurationVar(&o.bootTime, "boot-time", 15*time.Second, "how long a simulated node takes to join")
	flags.DurationVar(&o.firstSpike, "first-spike", 5*time.Minute, "when the generated demand first spikes")
	flags.StringVar(&o.listen, "listen", "", "the daemon's address (default: a free port on loopback)")
	if err := flags.Parse(args); err != nil {
		return 2
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// A closed pipe, as in `make demo | head`, must not skip the clean-up.
	signal.Ignore(syscall.SIGPIPE)

	if err := show(ctx, o); err != nil && ctx.Err() == nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		return 1
	}
	fmt.Println("\nStopped. Nothing is left running.")
	return 0
}

func show(ctx context.Context, o options) error {
	s := &stage{options: o}
	defer s.close()
	for _, step := range []func(context.Context) error{
		s.startCluster, s.startPrometheus, s.deployShop, s.startDaemon, s.warmUp, s.compare, s.stayUp,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}
