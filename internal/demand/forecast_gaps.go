package demand

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/forewarm/forewarm/forecast"
)

// gapParts is how many parts a span that fails is cut into.
const gapParts = 8

// Salvaged is what could be had of a span of history.
type Salvaged struct {
	Samples []forecast.Sample
	// Gap names the first part that is left out, and why. It is nil if none is.
	Gap error
}

// Salvage fetches a span that has failed as a whole in parts, and leaves out those that fail again. It returns an
// error instead if the query fails at present too, since the fault then lies with the server or the query.
func Salvage(ctx context.Context, client *forecast.Prometheus, query string, from, until, present time.Time, step time.Duration) (Salvaged, error) {
	check := func() error {
		_, err := client.Range(ctx, query, present.Truncate(step), present, step)
		return err
	}
	if err := check(); err != nil {
		return Salvaged{}, err
	}
	var found Salvaged
	part := (until.Sub(from) / gapParts).Truncate(step) + step
	for start := from; !start.After(until); start = start.Add(part) {
		end := start.Add(min(part-1, until.Sub(start)))
		samples, err := client.Range(ctx, query, start, end, step)
		if err != nil {
			if err := check(); err != nil {
				return Salvaged{}, err
			}
			found.Gap = cmp.Or(found.Gap, fmt.Errorf("from %s to %s: %w", start.UTC().Format(time.RFC3339), end.UTC().Format(time.RFC3339), err))
		}
		found.Samples = append(found.Samples, samples...)
	}
	return found, nil
}
