package main

import (
	"context"
	"time"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
)

const (
	gpuResource = "nvidia.com/gpu"
	removeAfter = 30 * time.Second

	standardType = "standard"
	gpuType      = "gpu"
)

var zones = []string{"test-zone-a", "test-zone-b"}

func (s *setup) clusterOptions() testcluster.Options {
	if !s.karpenter {
		return testcluster.Options{}
	}
	// Karpenter keeps 100m of each node, which leaves the 4 CPUs of a placeholder.
	return testcluster.Options{Karpenter: &testcluster.Karpenter{InstanceTypes: []testcluster.InstanceType{
		{Name: standardType, Price: 0.19, Resources: map[string]string{"cpu": "4100m", "memory": "16Gi"}},
		{Name: gpuType, Price: 1.01, Resources: map[string]string{"cpu": "4100m", "memory": "16Gi", gpuResource: "1"}},
	}}}
}

// addNodeGroups gives each pool nodes of its own.
func (s *setup) addNodeGroups(ctx context.Context) error {
	for _, pool := range []string{warmPool, coldPool, forecastPool, "workers", "notebooks", "inference", "render", "previews"} {
		group := testcluster.NodeGroup{
			Node:  testcluster.Node{Name: pool, Labels: map[string]string{groupLabel: pool}},
			Zones: zones, Delay: s.bootTime, RemoveAfter: removeAfter, Max: 40,
		}
		nodePool := testcluster.NodePool{
			Name: pool, Labels: group.Node.Labels, Zones: zones, BootTime: s.bootTime, InstanceTypes: []string{standardType},
			ConsolidationPolicy: "WhenEmpty", ConsolidateAfter: removeAfter.String(),
		}
		switch pool {
		case "inference":
			group.Node.Labels["nvidia.com/gpu.present"] = "true"
			group.Node.Resources, nodePool.InstanceTypes = map[string]string{gpuResource: "1"}, []string{gpuType}
		case "render":
			group.Max, nodePool.Limits = 2, map[string]string{"cpu": "9"}
		}
		var err error
		if s.karpenter {
			_, err = s.cluster.AddNodePool(ctx, nodePool)
		} else {
			_, err = s.cluster.AddNodeGroup(group)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
