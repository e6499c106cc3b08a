// Package deploy tests the ways to install Forewarm: go install, the Helm chart and the plain manifests.
package deploy
