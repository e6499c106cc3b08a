package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/forewarm/forewarm/forecast"
	"github.com/forewarm/forewarm/internal/cli/replay"
)

// sampleRows is an output with a row for each sample. Its own columns follow the time and the demand.
type sampleRows struct {
	header string
	cells  func(timeline replay.Timeline, sample int) string
}

var backtestRows = map[string]*sampleRows{
	"csv": {"bound", func(t replay.Timeline, i int) string { return plainNumber(t.Predictions[i].Bound) }},
	"policy-csv": {"pods,placeholders", func(t replay.Timeline, i int) string {
		return fmt.Sprintf("%d,%d", t.Pods[i], t.Placeholders[i])
	}},
}

func plainNumber(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }

func (r *sampleRows) print(out io.Writer, samples []forecast.Sample, timeline replay.Timeline) error {
	w := bufio.NewWriter(out)
	fmt.Fprintf(w, "timestamp,demand,%s\n", r.header)
	for i, sample := range samples {
		fmt.Fprintf(w, "%s,%s,%s\n", sample.At.UTC().Format(time.RFC3339Nano), plainNumber(sample.Value), r.cells(timeline, i))
	}
	return w.Flush()
}

func printBacktest(w io.Writer, result replay.Result) {
	for _, sentence := range result.Summary() {
		fmt.Fprintln(w, printable(sentence))
	}
	for _, table := range result.Tables() {
		fmt.Fprintf(w, "\n%s\n\n%s\n", table.Title, strings.ToUpper(strings.Join(table.Header, "\t")))
		for _, rows := range table.Groups {
			for i, row := range rows {
				if i > 0 && len(table.Groups) > 1 {
					row[0] = ""
				}
				fmt.Fprintln(w, strings.Join(row, "\t"))
			}
		}
		fmt.Fprintf(w, "\n%s\n", strings.Join(table.Notes, "\n"))
	}
	fmt.Fprintf(w, "\n%s\n", strings.Join(append(result.Advice(), result.Verdict()), "\n"))
}

func writeReport(path string, result replay.Result) error {
	var page bytes.Buffer
	err := result.WriteReport(&page)
	if err == nil {
		err = os.WriteFile(path, page.Bytes(), 0o666)
	}
	if err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	return nil
}
