package store

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/forewarm/forewarm/config"
)

// Safeguards are the overrides that an emergency calls for. They stay in force while the others are invalid,
// or an unrelated edit of the file would undo a stop.
func (o Overrides) Safeguards() Overrides {
	return slices.DeleteFunc(slices.Clone(o), func(one Override) bool {
		return !slices.Contains([]string{"suspended", "maxNodeCount", "circuitBreakerEnabled"}, one.Field())
	})
}

// ResolveSafeguards lays only the safeguards on the file's pool. If the file lacks the pool, they are all that the result means.
func (o Overrides) ResolveSafeguards(file *config.File, pool string, now time.Time) (config.Pool, config.Problems) {
	kept := o.Safeguards()
	if !file.Has(pool) {
		kept = append(kept, Override{Path: []string{"hardwareProfile", "cpu"}, Value: json.RawMessage("1")}) // any size will do
	}
	return file.Resolve(pool, kept.Document(now))
}
