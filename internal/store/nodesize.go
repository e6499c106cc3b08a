package store

import (
	corev1 "k8s.io/api/core/v1"
)

// NodeSize is the measured size of a fillNode pool's placeholder, which the pool needs to grow from zero nodes.
type NodeSize struct {
	// Of identifies the choice of nodes that was measured. A pool that chooses other nodes is measured afresh.
	Of       string              `json:"of"`
	Requests corev1.ResourceList `json:"requests"`
}
