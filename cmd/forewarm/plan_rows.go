package main

import (
	"bufio"
	"bytes"
	"io"
	"iter"
	"strings"
)

// planBatch is how many rows are encoded at a time. Two years of a busy cron are millions.
const planBatch = 1000

func planBatches(plans []poolPlan) iter.Seq[[]planRow] {
	return func(yield func([]planRow) bool) {
		rows := []planRow{}
		for _, plan := range plans {
			for _, step := range plan.steps {
				if len(rows) == planBatch {
					if !yield(rows) {
						return
					}
					rows = rows[:0]
				}
				rows = append(rows, planRow{plan.pool.Name, step})
			}
		}
		yield(rows)
	}
}

// printPlanRows prints what printData would for all the rows at once.
func printPlanRows(out io.Writer, format *choice, plans []poolPlan, table func(io.Writer)) error {
	if format.value != "json" && format.value != "yaml" {
		return printData(out, format, plans, table)
	}
	const listEnd = "\n]\n"
	buffered, end := bufio.NewWriter(out), ""
	for rows := range planBatches(plans) {
		var batch bytes.Buffer
		if err := printData(&batch, format, rows, nil); err != nil {
			return err
		}
		// YAML lists join as they are. JSON lists need a comma in place of the brackets between them.
		text := batch.String()
		if end != "" {
			text = "," + strings.TrimPrefix(text, "[")
		}
		if open, ok := strings.CutSuffix(text, listEnd); ok && format.value == "json" {
			text, end = open, listEnd
		}
		_, _ = buffered.WriteString(text) // Flush reports it
	}
	_, _ = buffered.WriteString(end)
	return buffered.Flush()
}
