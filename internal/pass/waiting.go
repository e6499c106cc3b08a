package pass

import (
	"fmt"
	"strings"

	"github.com/forewarm/forewarm/internal/snapshot"
)

// noteWaitingPods names the pods on the hard affinity for which the pool has stopped holding nodes.
func (s *step) noteWaitingPods() {
	const most = 5
	s.wakeAt(s.Seen.Waiting.RecheckAt)
	stuck := s.Seen.Waiting.Stuck
	if len(stuck) == 0 {
		return
	}
	names := strings.Join(stuck[:min(len(stuck), most)], ", ")
	if len(stuck) > most {
		names += fmt.Sprintf(" and %d more", len(stuck)-most)
	}
	s.conditions.add(snapshot.ConditionPodsCannotStart, "NodesNotUsed",
		"No more nodes are held for these pods, which wait for the image cache but did not start on the pool's nodes: "+names+".")
}
