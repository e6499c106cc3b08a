package main

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/scheduler"
)

func TestPlanRowsAreOneList(t *testing.T) {
	for _, count := range []int{0, 1, 3} {
		plan, rows := poolPlan{}, []planRow{}
		for i := range count {
			plan.steps, rows = append(plan.steps, scheduler.Step{Count: i}), append(rows, planRow{Step: scheduler.Step{Count: i}})
		}
		for _, format := range []*choice{{value: "json"}, {value: "yaml"}} {
			var want, got bytes.Buffer
			require.NoError(t, printData(&want, format, rows, nil))
			require.NoError(t, printPlanRows(&got, format, []poolPlan{plan}))
			assert.Equal(t, want.String(), got.String())
		}
	}
}
