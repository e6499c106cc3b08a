package store

import "slices"

// Safeguards are the overrides that an emergency calls for. They stay in force while the others are invalid,
// or an unrelated edit of the file would undo a stop.
func (o Overrides) Safeguards() Overrides {
	return slices.DeleteFunc(slices.Clone(o), func(one Override) bool {
		return !slices.Contains([]string{"suspended", "maxNodeCount", "circuitBreakerEnabled"}, one.Field())
	})
}
