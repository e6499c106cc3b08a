package doctor

import (
	"cmp"
	"slices"

	"github.com/forewarm/forewarm/internal/condition"
)

// Severity says how sure it is that a finding stops a pool from working.
type Severity string

// The severities, worst first. Unchecked marks a check that could not be made, which is not a pass.
const (
	Error     Severity = "error"
	Warning   Severity = "warning"
	Unchecked Severity = "unchecked"
)

// Finding is one thing that is wrong, and its fix.
type Finding struct {
	Severity Severity `json:"severity"`
	// Check is a stable name for the kind of finding.
	Check string `json:"check"`
	// Pool is empty for a finding about the installation.
	Pool    string `json:"pool,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Condition is the one that the pool would have, if the daemon can see this fault too.
	Condition string `json:"condition,omitempty"`
}

type report struct {
	pool     string
	findings []Finding
}

func (r *report) add(severity Severity, check, message, fix string) {
	r.record(Finding{Severity: severity, Check: check, Message: message, Fix: fix})
}

// addProblem records what the daemon would show as a condition, with the fix that it would give.
func (r *report) addProblem(check string, problem condition.Problem) {
	if problem.Found() {
		r.record(Finding{Severity: Error, Check: check, Message: problem.Message, Fix: problem.Explain(r.pool).Fix, Condition: problem.Type})
	}
}

func (r *report) record(finding Finding) {
	if finding.Pool = r.pool; !slices.Contains(r.findings, finding) {
		r.findings = append(r.findings, finding)
	}
}

// unreadable records a failed read, if there was one.
func (r *report) unreadable(check string, err error) bool {
	if err != nil {
		r.add(Unchecked, check, err.Error(), "run doctor as someone who may do this, such as a cluster administrator")
	}
	return err != nil
}

func (r *report) worstFirst() []Finding {
	order := []Severity{Error, Warning, Unchecked}
	slices.SortStableFunc(r.findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
	return r.findings
}

func errorIf(certain bool) Severity {
	if certain {
		return Error
	}
	return Warning
}

// listNames gives the first few names, sorted and each once.
func listNames(names []string) string {
	const most = 8
	return condition.List(slices.Compact(slices.Sorted(slices.Values(names))), most)
}
