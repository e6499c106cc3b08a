// Package release tests that whatever a program could use in the last release still works.
//
// The files in testdata describe that release, and change only when a new one is made: see docs/testing.md.
package release
