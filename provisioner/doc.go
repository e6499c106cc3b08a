// Package provisioner holds spare capacity and cached images in a Kubernetes cluster.
// It is told each pool's count, and does not know why that was chosen.
//
// [Render] gives a pool's objects. A [Reconciler] writes them and reports on them. It has no loop
// of its own: call Apply (or its two halves, ApplyCount and ApplyUpkeep) and Status for a pool
// when its target changes, when Options.Changed names it, and at its Status.RecheckAt.
package provisioner
