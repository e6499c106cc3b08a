package pass

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/fit"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	// growAfter keeps a DaemonSet's rollout, or the brief absence of the small nodes, from replacing every placeholder.
	growAfter = 10 * time.Minute
	// measureAgainAfter ends a size that brings no node, as when the node group was made smaller while it had none.
	measureAgainAfter = 15 * time.Minute
	// Nodes of one type differ in memory by a few MiB, so it is rounded down to this.
	memoryStep = 64 << 20
	// An autoscaler sizes a new node by estimate: Karpenter on AWS takes 7.5% off its memory. A cut of 10% would grow back.
	trimmedPercent = 92
)

// tooLarge matches Karpenter's and Cluster Autoscaler's words for a pod that no new node would hold.
var tooLarge = regexp.MustCompile(`(enough|required) resources|Insufficient (cpu|memory)`)

// fillState is a fillNode pool's size, and the evidence for changing it. The times are readings of Input.Steady.
type fillState struct {
	size *store.NodeSize
	// led is set if this replica chose size. Otherwise the stored one counts.
	led                      bool
	largerSince, noNodeSince time.Time
}

// nodeChoice identifies the settings that decide which kind of node a pool gets.
func nodeChoice(spec provisioner.Spec) string {
	encoded, _ := json.Marshal(struct { // these always encode
		Selector  map[string]string
		Affinity  *corev1.NodeAffinity
		Resources []corev1.ResourceName
	}{spec.NodeSelector, spec.NodeAffinity, slices.Sorted(maps.Keys(spec.Requests))})
	return fmt.Sprintf("%x", sha256.Sum256(encoded))[:16]
}

// choosesSize is true of the leader, and of a dry run, for which nobody may ever store a size.
func choosesSize(in Input) bool { return in.Replica.Leading || in.Replica.DryRun }

// knownSize is nil for a pool that fills no node, or has yet to measure one.
func knownSize(state State, in Input, pool config.Pool) *store.NodeSize {
	size := in.Stored.NodeSize
	if state.fill.led && choosesSize(in) {
		size = state.fill.size
	}
	if !pool.Spec.FillNode || size == nil || size.Of != nodeChoice(pool.Spec) || len(size.Requests) == 0 ||
		fit.Count(fit.AmountsOf(pool.Spec.LeastFill()), fit.AmountsOf(size.Requests)) == 0 {
		return nil
	}
	return size
}

// withSize gives a fillNode pool with no size a placeholder that is just large enough for its pods, which brings a node to measure.
func withSize(pool config.Pool, size *store.NodeSize) config.Pool {
	switch least := pool.Spec.LeastFill(); {
	case size != nil:
		pool.Spec.Requests = size.Requests
	case pool.Spec.FillNode && len(least) > 0:
		_, most := fit.Extremes([]fit.Amounts{fit.AmountsOf(pool.Spec.Requests), fit.AmountsOf(least)})
		pool.Spec.Requests = most.List()
	default:
		return pool
	}
	pool.Policy.Limit = pool.Limit()
	return pool
}

// resize chooses the size of a fillNode pool's placeholder.
func (s *Pass) resize() {
	pool, fill := s.pool, &s.state.fill
	if !pool.Config.Spec.FillNode {
		*fill = fillState{}
		return
	}
	s.knownSize = knownSize(s.state, s.Input, pool.Config)
	fill.size, fill.led = s.nextSize(s.knownSize, ptr.Deref(s.Seen.NodeRoom, provisioner.NodeRoom{})), choosesSize(s.Input)
	pool.Config = withSize(pool.Config, fill.size)
	if fill.size != s.knownSize && fill.led {
		s.wakeIn(0) // real pods are counted in placeholders
	}
}

// fillNode limits a pool whose size is not settled. It says why no placeholder can be rendered, or is empty.
func (s *Pass) fillNode() string {
	if !s.pool.Config.Spec.FillNode {
		return ""
	}
	known, room := s.knownSize, ptr.Deref(s.Seen.NodeRoom, provisioner.NodeRoom{})
	s.wakeAt(room.RecheckAt)
	if room.Problem != nil {
		s.raise(condition.NodeSizeUnknown, "Nodes cannot be measured: "+room.Problem.Error()+".")
	}
	if fit.Exceeds(room.Largest, room.Smallest) {
		s.raise(condition.NodeSizesDiffer, fmt.Sprintf(
			"The pool's nodes have from %s to %s left. A placeholder has the smallest size, and no two share a node.", describe(room.Smallest), describe(room.Largest)))
	}
	if known == nil {
		s.forgetRealPods()
	}
	switch {
	case known != nil && s.state.fill.size != nil:
	case !room.Known && s.Seen.NodeRoom != nil:
		return "The count cannot rise until a node can be measured."
	default:
		s.askForOneNode()
	}
	return ""
}

func (s *Pass) nextSize(known *store.NodeSize, room provisioner.NodeRoom) *store.NodeSize {
	fill, measured := &s.state.fill, rounded(room.Smallest)
	fill.noNodeSince = s.since(fill.noNodeSince, known != nil && room.Known && room.Nodes == 0 && s.Current > 0)
	fill.largerSince = s.since(fill.largerSince, known != nil && fit.Exceeds(fit.AmountsOf(measured), fit.AmountsOf(known.Requests)))
	switch {
	case !fill.noNodeSince.IsZero() && s.elapsed(fill.noNodeSince, measureAgainAfter):
		return nil
	case known != nil && !known.Trimmed && s.refusedForSize():
		return trimmed(known, s.pool.Config.Spec.LeastFill())
	case room.Nodes == 0 || fit.Count(fit.AmountsOf(s.pool.Config.Spec.LeastFill()), fit.AmountsOf(measured)) == 0:
		return known
	case known == nil, fit.Count(fit.AmountsOf(known.Requests), room.Smallest) == 0, !fill.largerSince.IsZero() && s.elapsed(fill.largerSince, growAfter):
		return &store.NodeSize{Of: nodeChoice(s.pool.Config.Spec), Requests: measured}
	}
	return known
}

func (s *Pass) refusedForSize() bool {
	return s.state.last != nil && slices.ContainsFunc(s.state.last.Status.Conditions, func(c metav1.Condition) bool {
		return c.Type == condition.Short.Type && tooLarge.MatchString(c.Message) && c.Reason == condition.ShortRefused.Reason
	})
}

// trimmed still holds one of the pool's pods.
func trimmed(size *store.NodeSize, least corev1.ResourceList) *store.NodeSize {
	cut, cpu, memory := maps.Clone(size.Requests), size.Requests.Cpu().MilliValue(), size.Requests.Memory().Value()
	cut[corev1.ResourceCPU] = *resource.NewMilliQuantity(max(cpu*trimmedPercent/100, least.Cpu().MilliValue()), resource.DecimalSI)
	cut[corev1.ResourceMemory] = *resource.NewQuantity(max(memory*trimmedPercent/100>>20<<20, least.Memory().Value()), resource.BinarySI)
	return &store.NodeSize{Of: size.Of, Requests: cut, Trimmed: true}
}

// forgetRealPods is for pods that were counted in small placeholders. They would use up any floor,
// and one that does not refill would remember them.
func (s *Pass) forgetRealPods() {
	inputs := &s.pool.Inputs
	s.countedIn = nil
	for selector := range inputs.RealPods {
		inputs.RealPods[selector] = 0
	}
	inputs.PodGroups, inputs.Readings = nil, slices.Clone(inputs.Readings)
	for i := range inputs.Readings {
		inputs.Readings[i].InUse = 0
	}
}

func (s *Pass) askForOneNode() {
	most := 1
	// A size that has just been measured must not cost a running pool its nodes. The next pass counts its real pods.
	if s.state.fill.size != nil {
		most = max(1, s.Current)
	}
	s.pool.Inputs.Caps = append(s.pool.Inputs.Caps, scheduler.Cap{By: "fillNode", Count: most})
	if s.state.fill.size == nil && s.Current > 0 {
		s.raise(condition.NodeSizeMeasuring, "No node has been measured yet, so one small placeholder asks for one.")
	}
}

func rounded(amounts fit.Amounts) corev1.ResourceList {
	room := amounts.List()
	if bytes := room.Memory().Value(); bytes >= 16*memoryStep {
		room[corev1.ResourceMemory] = *resource.NewQuantity(bytes-bytes%memoryStep, resource.BinarySI)
	}
	return room
}

func describe(amounts fit.Amounts) string {
	var parts []string
	room := rounded(amounts)
	for _, name := range slices.Sorted(maps.Keys(room)) {
		parts = append(parts, fmt.Sprintf("%s: %s", name, new(room[name])))
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
