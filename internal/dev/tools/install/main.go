// Command install fetches the programs named in its arguments. `make tools` runs it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"

	"github.com/forewarm/forewarm/internal/dev/tools"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := tools.Install(ctx, os.Stderr, os.Args[1:]...)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
