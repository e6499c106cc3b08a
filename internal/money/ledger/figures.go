package ledger

import (
	"math"
	"time"

	"github.com/forewarm/forewarm/internal/server/api"
)

// Round keeps the digits of an amount that are worth showing.
func Round(amount float64) float64 { return math.Round(amount*1e6) / 1e6 }

// Figures is the API's form of the totals, which leaves out what is not known.
func (t Totals) Figures() api.Figures {
	figures := api.Figures{NodeHours: Round(t.Seconds / time.Hour.Seconds())}
	// A cost of zero would be wrong for time of which none had a price.
	if t.HasCost && (t.UnpricedSeconds == 0 || t.UnpricedSeconds < t.Seconds) {
		figures.Cost, figures.UnpricedNodeHours = new(Round(t.Cost)), Round(t.UnpricedSeconds/time.Hour.Seconds())
	}
	if t.HasStarts {
		figures.WarmStarts, figures.ColdStarts, figures.SavedStarts = new(int(t.WarmStarts)), new(int(t.ColdStarts)), new(int(t.SavedStarts))
		if t.SavedStarts == 0 || t.SavedSeconds > 0 {
			figures.SavedSeconds = new(math.Round(t.SavedSeconds))
		}
	}
	return figures
}
