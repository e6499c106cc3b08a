package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/cluster/workload"
)

// shapesTimeout keeps a kubeconfig whose cluster is out of reach from stalling an offline command.
const shapesTimeout = 10 * time.Second

// shapeReader gives an offline command the requests of followed workloads, on which limits and prices depend.
type shapeReader struct{ kubeconfig, namespace string }

func addShapeFlags(cmd *cobra.Command) *shapeReader {
	var r shapeReader
	cmd.Flags().StringVar(&r.kubeconfig, "kubeconfig", "", "the kubeconfig `file`, read only for the size of a followed workload's pods (default: $KUBECONFIG or ~/.kube/config)")
	cmd.Flags().StringVarP(&r.namespace, "namespace", "n", "", "the daemon's `namespace`, for a workload that names none (default: the file's, or the kubeconfig's)")
	return &r
}

// fill reads the cluster only for the pools that need it, and warns of each that must do without.
func (r *shapeReader) fill(cmd *cobra.Command, file *config.File, pools []config.Pool) {
	ctx, cancel := context.WithTimeout(cmd.Context(), shapesTimeout)
	defer cancel()
	connected := sync.OnceValues(func() (cluster, error) { return connect(r.kubeconfig, cmp.Or(r.namespace, file.Namespace)) })
	for i, pool := range pools {
		lacking := needsShape(pool)
		if lacking == "" {
			continue
		}
		found, err := connected()
		var followed *workload.Workload
		if err == nil {
			pool.Spec.Namespace = cmp.Or(pool.Spec.Namespace, found.namespace)
			followed, err = workload.Get(ctx, found.client, workload.Ref(pool))
		}
		if err != nil {
			fmt.Fprintln(cmd.ErrOrStderr(), printable(fmt.Sprintf("warning: pool %s: its %s on the size of %s %s, so only the requests in the file are used: %v",
				pool.Name, lacking, pool.Workload.Kind, pool.Workload.Name, err)))
			continue
		}
		pools[i] = followed.Shape.Fill(pool)
	}
}

// needsShape says what of a pool depends on its workload's requests, or is empty.
func needsShape(pool config.Pool) string {
	switch {
	case pool.Workload == nil:
		return ""
	case len(pool.Limits) > 0:
		return "limits depend"
	case pool.CostPerHour == nil && len(pool.Prices) > 0:
		return "price depends"
	default:
		return ""
	}
}
