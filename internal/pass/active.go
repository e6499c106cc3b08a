package pass

import (
	"cmp"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// Needs is what has to be watched for an active pool. It grows once in.Seen has the pool's workload, whose shape says which pods count.
func Needs(state State, in Input) demand.Needs {
	state, in = withoutPredecessor(state, in)
	return demand.NeedsOf(asWatched(state, in), holdsOf(in))
}

// asWatched is the pool that the sources answer for. It has the size from before this pass.
func asWatched(state State, in Input) config.Pool {
	pool, _ := shaped(state, in)
	pool = withSample(pool, knownSample(state, in, pool))
	pool = withSize(pool, knownSize(state, in, pool))
	if pool.AutoLeadTime {
		pool.Policy.LeadTime = forecastLead(pool.Policy.LeadTime)
	}
	return pool
}

// shaped gives the pool the daemon's defaults, and its workload's shape or else the last one seen.
func shaped(state State, in Input) (config.Pool, *workload.Shape) {
	pool := withDefaults(in.Definition.Config, in)
	pool.Policy.LeadTime = autoLead(state, in).For(pool)
	if pool.Workload == nil {
		return pool, nil
	}
	shapes := []*workload.Shape{nil, state.shape, in.Stored.Shape}
	if in.Seen.Workload != nil {
		shapes[0] = &in.Seen.Workload.Shape
	}
	for _, shape := range shapes {
		if shape != nil && shape.Of == workload.Name(workload.Ref(pool)) {
			filled := shape.Fill(pool)
			if sample := knownSample(state, in, filled); sample != nil && sample.Seen > 0 && (in.Seen.Workload == nil || sample.Template == digestOf(in.Seen.Workload.Template)) {
				filled = shape.Admitted(sample.Shape).Fill(pool)
			}
			return filled, shape
		}
	}
	return pool, nil
}

func withDefaults(pool config.Pool, in Input) config.Pool {
	pool.Name = in.Definition.Name
	pool.Spec.Name = pool.Name
	pool.Spec.Namespace = cmp.Or(pool.Spec.Namespace, in.Replica.Namespace)
	pool.Spec.Cache.IdleImage = cmp.Or(pool.Spec.Cache.IdleImage, in.Replica.Image)
	return pool
}

func (s *Pass) settleActive() {
	s.state.frozen = nil
	s.countedIn = asWatched(s.state, s.Input).Spec.Requests
	s.state.lead = autoLead(s.state, s.Input)
	s.pool.Config, s.state.shape = shaped(s.state, s.Input)
	known := s.state.sample
	if s.state.sample = nextSample(s.state, s.Input, s.pool.Config); !equality.Semantic.DeepEqual(known, s.state.sample) {
		s.wakeIn(0) // nodes and real pods are measured by the sample
	}
	s.pool.Config = withSample(s.pool.Config, s.state.sample)
	s.resize()
	if s.state.shape != nil && s.pool.Config.Spec.FillNode {
		s.pool.Config = s.state.shape.WithRuns(s.pool.Config)
	}
}

func (s *Pass) stepActive() {
	pool := s.pool
	s.noteOverrides()
	pool.Inputs = s.inputs()
	s.addObservations()
	noShape := cmp.Or(s.noteShape(), s.fillNode())
	pool.Inputs.NoRise = noShape
	pool.Inputs = s.withBounds(pool.Inputs)

	pool.Decision, pool.Memory = scheduler.Decide(pool.Config.Policy, s.Now, pool.Inputs, s.inheritMemory())
	s.noteStaleSources()
	s.noteLateData()
	s.keepMemory()
	if noShape != "" {
		pool.Frozen = true
		s.onlyLower()
		return
	}
	s.writes.Target = &provisioner.Target{Spec: pool.Config.Spec, Count: pool.Decision.Count, Reason: pool.Decision.Reason}
	if own, known := s.Seen.Pods[""]; known && pool.Config.Spec.Backend.Traits().WholeNodes {
		s.writes.Target.InUse = &own.All
	}
	s.state.target = s.writes.Target
}

func (s *Pass) addObservations() {
	pool, seen := s.pool, s.Seen
	pool.Triggers, pool.Forecast = seen.Triggers, seen.Forecast
	pool.Inputs.Calendars, pool.Inputs.Readings = seen.Calendars, seen.Readings
	pool.Inputs.RealPods, pool.UnplacedPods = map[string]int{}, map[string]int{}
	for selector, count := range seen.Pods {
		pool.Inputs.RealPods[selector], pool.UnplacedPods[selector] = count.All, count.Unplaced
	}
	pool.Inputs.PodGroups = seen.PodGroups
	s.noteWaitingPods()
	s.wakeAt(seen.CapsChangeAt)
	for _, bound := range seen.Caps {
		pool.Inputs.Caps = append(pool.Inputs.Caps, scheduler.Cap{By: bound.By, Count: bound.Count})
	}
	for _, failure := range seen.Failures {
		failure.AddTo(&s.conditions)
	}
}

// noteShape says why no placeholder can be rendered, or is empty.
func (s *Pass) noteShape() string {
	pool := s.pool.Config
	if pool.LearnsShape() {
		return s.noteLearnedShape()
	} else if pool.Workload == nil {
		return ""
	}
	name := workload.Name(workload.Ref(pool))
	if err := s.Seen.WorkloadProblem; err != nil && !errors.Is(err, watch.ErrLoading) {
		reason := condition.WorkloadLastShapeKept
		if s.state.shape == nil {
			reason = condition.WorkloadMissing
		}
		s.raise(reason, err.Error()+".")
	}
	if s.state.shape != nil {
		s.state.shape.Uncopied(pool).AddTo(&s.conditions)
	}
	switch {
	case s.state.shape == nil:
		return fmt.Sprintf("The count cannot rise until %s has been seen.", name)
	case len(pool.Spec.Requests) == 0 && pool.Spec.NeedsShape():
		s.raise(condition.InvalidNoRequests,
			name+" requests no resources, so a placeholder would hold nothing. Give it requests, or the pool a hardwareProfile.")
		return "The count cannot rise, because the workload requests no resources."
	}
	return ""
}

func (s *Pass) noteOverrides() {
	switch defined := s.Definition; {
	case defined.Superseded:
		s.raise(condition.OverrideSuperseded, fmt.Sprintf(
			"The file now defines this pool, so its definition through the API is ignored, and dropped after %s.", s.Replica.Config.PruneAfter))
	case len(defined.Problems) > 0:
		s.raise(condition.OverrideIgnored, defined.Problems.Error())
	case len(defined.Overrides) > 0 && defined.Origin != store.OriginAPI:
		var fields []string
		for _, override := range defined.Overrides {
			fields = append(fields, override.Field())
		}
		s.raise(condition.Overridden, "Set through the API, over its definition: "+condition.List(fields, 10)+".")
	}
}
