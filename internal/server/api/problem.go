package api

import "strings"

// ProblemContentType is that of every error.
const ProblemContentType = "application/problem+json"

// Problem is an error, in the form of RFC 9457.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// Errors has one entry for each fault of a pool that does not pass validation.
	Errors []string `json:"errors,omitempty"`
}

func (p *Problem) Error() string {
	return strings.Join(append([]string{p.Detail}, p.Errors...), "\n  ")
}
