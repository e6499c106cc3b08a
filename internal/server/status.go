package server

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/condition"
	"github.com/forewarm/forewarm/internal/pass/snapshot"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/internal/store"
	"github.com/forewarm/forewarm/internal/wait"
	"github.com/forewarm/forewarm/provisioner"
)

// catchUp gives a snapshot that has whatever any replica has acknowledged, which this replica's watch may not have seen.
func (s *server) catchUp(c *call) (*snapshot.Pool, error) {
	err := s.freshReads.Wait(c.ctx)
	if err == nil {
		err = s.Store.Update(c.ctx, c.pool, func(*store.Record) error { return nil })
	}
	if err == nil || errors.Is(err, store.ErrUnreadable) || errors.Is(err, store.ErrReadOnly) {
		err = s.Refresh(c.ctx, c.pool)
	}
	if err != nil {
		return nil, problem(http.StatusServiceUnavailable, "bring pool %s up to date: %v", c.pool, err)
	}
	return s.snapshotOf(c)
}

func (s *server) snapshotOf(c *call) (*snapshot.Pool, error) {
	if pool := s.Board.Pool(c.pool); pool != nil {
		return pool, nil
	}
	return nil, noSuchPool(c.pool)
}

func (s *server) getPool(c *call, pool *snapshot.Pool) (api.Pool, error) {
	return api.Pool{Name: pool.Name, Settings: settingsOf(pool.Config), Status: s.statusOf(c, pool)}, nil
}

func (s *server) getStatus(c *call) (api.Status, error) {
	pool, err := s.snapshotOf(c)
	if fresh := cmp.Or(c.query.Get("fresh"), "false"); fresh == "true" {
		pool, err = s.catchUp(c)
	} else if fresh != "false" {
		err = problem(http.StatusBadRequest, "fresh is true or false, not %s", quote(fresh))
	}
	if err != nil {
		return api.Status{}, err
	}
	return s.statusOf(c, pool), nil
}

func (s *server) statusOf(c *call, pool *snapshot.Pool) api.Status {
	status := api.Status{
		Name: pool.Name, Origin: string(pool.Origin), Team: pool.Config.Team, DecidedAt: pool.At.UTC(), Frozen: pool.Frozen,
		Ready:  whyWarmIsUnknown(pool, c.daemon) == "" && pool.Status.Warm >= pool.Status.DesiredPods,
		Status: pool.Status, Decision: pool.Decision, Next: nextChange(pool), LeadTimeSeconds: pool.Config.Policy.LeadTime.Seconds(),
		Holds: holdsOf(c, pool), Overrides: overridesOf(pool, c.now), Triggers: []api.Trigger{}, Forecast: forecastOf(pool), ServedShare: pool.ServedShare,
		Usage: s.usageOf(pool.Name), Spend: s.Budgets.SpendOf(pool), Kept: pool.Kept,
	}
	status.Advice = condition.ExplainAll(pool.Name, status.Conditions, pool.Config.Policy.LeadTime, c.now)
	for _, trigger := range pool.Triggers {
		status.Triggers = append(status.Triggers, api.Trigger{Name: trigger.Name, Value: trigger.Value, At: trigger.At.UTC(), Problem: textOf(trigger.Problem)})
	}
	// A frozen pool has no proposals, and a dry run with no cluster no status. Clients get empty lists, not null.
	status.Kept.Nodes = orEmpty(status.Kept.Nodes)
	status.Conditions, status.Decision.Proposals = orEmpty(status.Conditions), orEmpty(status.Decision.Proposals)
	status.DaemonSet.Errors, status.DaemonSet.Failures = orEmpty(status.DaemonSet.Errors), orEmpty(status.DaemonSet.Failures)
	if status.Zones == nil {
		status.Zones = map[string]provisioner.ZoneStatus{}
	}
	return status
}

// whyWarmIsUnknown says why nobody should rely on a pool's warm count, or is empty.
func whyWarmIsUnknown(pool *snapshot.Pool, daemon snapshot.Daemon) string {
	switch {
	case pool.Frozen:
		return "the pool is frozen"
	case !pool.Status.Known:
		return "the pool's pods cannot be seen"
	case daemon.ClusterError != nil:
		return "the cluster cannot be reached"
	default:
		return ""
	}
}

func settingsOf(pool config.Pool) api.Settings {
	policy, spec := pool.Policy, pool.Spec
	settings := api.Settings{
		Namespace: spec.Namespace, Timezone: zoneOf(pool).String(), Backend: string(cmp.Or(spec.Backend, provisioner.BackendDeployment)),
		Requests: map[string]string{}, NodeCount: policy.NodeCount, Floor: policy.Floor, MaxNodeCount: policy.MaxNodeCount,
		LeadTimeSeconds: policy.LeadTime.Seconds(), AutoLeadTime: pool.AutoLeadTime, ScaleDownDelaySeconds: policy.ScaleDownDelay.Seconds(),
		Suspended: policy.Suspended, CircuitBreakerEnabled: spec.Cache.BreakerOpen,
		Windows: []string{}, Zones: orEmpty(spec.Zones), Images: orEmpty(slices.Concat(spec.Cache.Images, spec.Cache.VolumeImages)), CostPerHour: pool.Price(),
	}
	for name, quantity := range spec.Requests {
		settings.Requests[string(name)] = quantity.String()
	}
	for _, window := range policy.Windows {
		settings.Windows = append(settings.Windows, window.Name)
	}
	// No label selector picks just a CronJob's pods.
	if pool.PodSelector != nil && pool.PodSelector.String() != batchv1.JobNameLabel {
		settings.PodSelector = pool.PodSelector.String()
	}
	if w := pool.Workload; w != nil {
		settings.Workload = strings.Join([]string{w.Kind, cmp.Or(w.Namespace, spec.Namespace), w.Name}, "/")
	}
	return settings
}

func zoneOf(pool config.Pool) *time.Location { return cmp.Or(pool.Policy.Location, time.UTC) }

// urlQuery matches in compact JSON. Validation keeps credentials out of overrides, but knows a parameter only by its name.
var urlQuery = regexp.MustCompile(`(?i)("https?:[^"?]*\?)(?:[^"\\]|\\.)+"`)

func overridesOf(pool *snapshot.Pool, now time.Time) []api.Override {
	shown := []api.Override{}
	for _, override := range pool.Definition.Overrides.Live(now) {
		shown = append(shown, api.Override{
			Field: override.Field(), Value: json.RawMessage(urlQuery.ReplaceAll(override.Value, []byte(`${1}..."`))),
			SetAt: override.SetAt, By: override.By, ExpiresAt: override.ExpiresAt,
		})
	}
	return shown
}

func (s *server) getAffinity(c *call, pool *snapshot.Pool) (*corev1.Affinity, error) {
	mode := cmp.Or(c.query.Get("mode"), "soft")
	if mode != "soft" && mode != "hard" {
		return nil, problem(http.StatusBadRequest, "mode is hard or soft, not %s", quote(mode))
	}
	// Nothing would ever match, so a hard affinity would keep the workload Pending.
	if !pool.Config.Spec.UsesDaemonSet() {
		return nil, problem(http.StatusConflict, "pool %s has no image-cache pods for an affinity to select: it needs images or warm-up steps, and disableDaemonSetImageCache off", pool.Name)
	}
	return provisioner.Affinity(c.daemon.Owner, pool.Config.Spec, mode == "hard"), nil
}

func (s *server) listStarts(_ *call, pool *snapshot.Pool) (api.StartList, error) {
	return api.StartList{Starts: orEmpty(s.Starts.Starts(pool.Name))}, nil
}

// getPod gives the same answer for a pod that the caller may not view as for one that does not exist.
func (s *server) getPod(c *call) (wait.Start, error) {
	namespace, name := c.request.PathValue("namespace"), c.request.PathValue("name")
	start, found := s.Starts.Why(namespace, name)
	visible, err := s.mayAll(c, listPools)
	if !visible && err == nil && start.Pool != "" {
		visible, err = s.may(c, getPool, start.Pool)
	}
	if err == nil && (!found || !visible) {
		err = problem(http.StatusNotFound, "no start of pod %s is known among the pools that you may view; a deleted pod is kept only while it is among its pool's latest starts",
			quote(namespace+"/"+name))
	}
	return start, err
}
