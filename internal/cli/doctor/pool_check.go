package doctor

import (
	"context"
	"time"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// poolCheck runs every check of one pool.
type poolCheck struct {
	*inventory
	*report
	pool      config.Pool
	now       time.Time
	calendars map[string]scheduler.Calendar

	followed *workload.Workload
	objects  provisioner.Objects
}

func (pc *poolCheck) run(ctx context.Context) {
	pc.checkQueries(ctx)
	if !pc.follow(ctx) {
		return
	}
	pc.objects = provisioner.Render(provisioner.Owner{Instance: pc.Instance}, pc.pool.Spec, 1)
	pc.admitTolerations(ctx)
	pc.checkPriority(ctx)
	pc.checkCacheClass()
	pc.checkHardAffinity()
	pc.checkObjects(ctx)
	pc.checkWaitingPods(ctx)
	if atZero := pc.checkKarpenter(); !atZero {
		pc.checkNodes()
	}
	if !pc.checkNamespace(ctx) {
		return
	}
	pc.checkPullSecrets(ctx)
	pc.checkAdmission(ctx)
	pc.checkWarmup(ctx)
	pc.checkQuotas(ctx)
	pc.checkAutoscalers(ctx)
}

func (pc *poolCheck) backend() provisioner.Traits { return pc.pool.Spec.Backend.Traits() }

// peaks gives the most that the schedule asks for, and the most that the caps allow now.
func (pc *poolCheck) peaks() (scheduled, most int) {
	for _, step := range scheduler.Plan(pc.pool.Policy, scheduler.Interval{Start: pc.now, End: pc.now.Add(planAhead)}, pc.calendars) {
		scheduled = max(scheduled, step.Count)
	}
	decision, _ := scheduler.Decide(pc.pool.Policy, pc.now, scheduler.Inputs{Calendars: pc.calendars}, scheduler.Memory{})
	return scheduled, decision.MaxCount
}

// planAhead is long enough to hold a monthly window.
const planAhead = 35 * 24 * time.Hour

// followsDemand is true of a pool that may ask for more than its schedule does.
func (pc *poolCheck) followsDemand() bool {
	return pc.pool.Forecast != nil || len(pc.pool.Triggers) > 0 || pc.pool.Percentage > 0
}
