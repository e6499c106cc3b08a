package scene

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/internal/server/api"
)

// ZoneAtNoon names a time zone in which it is about noon, so that no budget's day ends during a test.
func ZoneAtNoon() string { return fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12) }

// Figures reads a pool's totals for this month from the report.
func (r *Replica) Figures(t require.TestingT, pool string) api.Figures {
	var report api.Report
	require.NoError(t, json.Unmarshal([]byte(r.Must(t, http.MethodGet, "/api/v1/report?pool="+pool, "")), &report))
	return report.Total
}

// Starts reads a pool's warm, cold and saved starts.
func (r *Replica) Starts(t require.TestingT, pool string) [3]int {
	figures := r.Figures(t, pool)
	require.NotNil(t, figures.WarmStarts, "the starts of pool %s are not known", pool)
	return [3]int{*figures.WarmStarts, *figures.ColdStarts, *figures.SavedStarts}
}
