// Package release tests that the fields, flags, routes and chart values of the last release still work.
//
// The files in testdata describe that release, and change only when a new one is made: see docs/testing.md.
package release
