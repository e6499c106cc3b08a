package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"
)

func newAffinityCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "affinity POOL [--soft | --hard]",
		Short: "Print the affinity that sends a workload to nodes that hold a pool's images",
		Args:  cobra.ExactArgs(1),
	}
	cmd.Flags().Bool("soft", false, "prefer those nodes (the default)")
	hard := cmd.Flags().Bool("hard", false, "require those nodes")
	cmd.MarkFlagsMutuallyExclusive("soft", "hard")
	return callsAPI(cmd, func(s *session) error {
		mode := "soft"
		if *hard {
			mode = "hard"
		}
		affinity, err := s.Affinity(s.ctx, s.pool(), mode)
		if err != nil {
			return err
		}
		if *hard {
			pool, err := s.Pool(s.ctx, s.pool())
			if err != nil {
				return err
			}
			if pool.Settings.PodSelector == "" && pool.Settings.Workload == "" {
				s.note("Warning: Karpenter launches no nodes for pods that have the hard affinity. " +
					"Give the pool a podSelector or a workload, and it brings their nodes itself.")
			}
		}
		forPodSpec, err := yaml.Marshal(map[string]corev1.Affinity{"affinity": affinity})
		if err != nil {
			return err
		}
		return printData(s.stdout, s.output, affinity, func(w io.Writer) { fmt.Fprint(w, printableLines(string(forPodSpec))) })
	})
}
