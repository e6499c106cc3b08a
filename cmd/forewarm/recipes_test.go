package main

import (
	"encoding/json"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/robfig/cron/v3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

func planOfExample(t *testing.T, folder, from, length string) (rows []planRow) {
	t.Helper()
	got := forewarm(t, "plan", "--config", "../../examples/"+folder+"/forewarm.yaml", "--from", from, "--for", length, "--output", "json")
	require.Zero(t, got.status, got.stderr)
	require.Empty(t, got.stderr)
	require.NoError(t, json.Unmarshal([]byte(got.stdout), &rows))
	return rows
}

func TestTheRunnersRecipeHasTheScheduleThatItsPageGives(t *testing.T) {
	var steps []string
	for _, row := range planOfExample(t, "github-runners", "2027-01-06T01:00:00Z", "24h") {
		steps = append(steps, row.At.Format("15:04=")+strconv.Itoa(row.Count))
	}
	assert.Equal(t, []string{"01:00=1", "05:50=20", "06:45=1", "12:50=4", "00:00=1"}, steps)
}

type kedaTrigger struct {
	start, end cron.Schedule
	replicas   int
}

func readKEDATriggers(t *testing.T, path string) (triggers []kedaTrigger) {
	t.Helper()
	file, err := os.ReadFile(path)
	require.NoError(t, err)
	var object struct {
		Spec struct {
			Triggers []struct{ Metadata map[string]string }
		}
	}
	require.NoError(t, yaml.Unmarshal(file, &object))
	for _, trigger := range object.Spec.Triggers {
		schedule := func(field string) cron.Schedule {
			parsed, err := cron.ParseStandard("TZ=" + trigger.Metadata["timezone"] + " " + trigger.Metadata[field])
			require.NoError(t, err)
			return parsed
		}
		replicas, err := strconv.Atoi(trigger.Metadata["desiredReplicas"])
		require.NoError(t, err)
		triggers = append(triggers, kedaTrigger{schedule("start"), schedule("end"), replicas})
	}
	return triggers
}

// A KEDA trigger is active while its next end comes before its next start, and the highest active one wins.
func TestTheKEDARecipeAsksForWhatItsTriggersDoForAYear(t *testing.T) {
	const leadTime = 10 * time.Minute
	from := time.Date(2027, 7, 1, 0, 0, 0, 0, time.UTC)
	rows := planOfExample(t, "keda-cron", from.Format(time.RFC3339), "366d")
	triggers := readKEDATriggers(t, "../../examples/keda-cron/scaledobject.yaml")
	starts, ends := make([]time.Time, len(triggers)), make([]time.Time, len(triggers))
	replicasAt := func(at time.Time) (replicas int) {
		for i, trigger := range triggers {
			if !at.Before(starts[i]) || !at.Before(ends[i]) {
				starts[i], ends[i] = trigger.start.Next(at), trigger.end.Next(at)
			}
			if ends[i].Before(starts[i]) {
				replicas = max(replicas, trigger.replicas)
			}
		}
		return replicas
	}

	// Every edge is on a quarter hour, so the lead time adds only the quarter that follows.
	for at, present := from, replicasAt(from); at.Before(from.AddDate(1, 0, 0)); at = at.Add(15 * time.Minute) {
		next := replicasAt(at.Add(15 * time.Minute))
		for offset, want := range []int{present, max(present, next)} {
			instant := at.Add(time.Duration(offset) * (15*time.Minute - leadTime))
			for len(rows) > 1 && !rows[1].At.After(instant) {
				rows = rows[1:]
			}
			require.Equal(t, want, rows[0].Count, "at %s", instant)
		}
		present = next
	}
}
