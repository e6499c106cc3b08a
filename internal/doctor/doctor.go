// Package doctor checks pools against a live cluster, and says why one would not warm up. It changes nothing.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/advice"
	"github.com/forewarm/forewarm/internal/workload"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

// workers bounds the requests in flight.
const workers = 8

// Severity says how sure it is that a finding stops a pool from working.
type Severity string

// The severities, worst first. Unchecked marks a check that could not be made, which is not a pass.
const (
	Error     Severity = "error"
	Warning   Severity = "warning"
	Unchecked Severity = "unchecked"
)

// Finding is one thing that is wrong, and its fix.
type Finding struct {
	Severity Severity `json:"severity"`
	// Check is a stable name for the kind of finding.
	Check string `json:"check"`
	// Pool is empty for a finding about the installation.
	Pool    string `json:"pool,omitempty"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
	// Condition is the one that the pool would have, if the daemon can see this fault too.
	Condition string `json:"condition,omitempty"`
}

// Options say what to examine.
type Options struct {
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Instance and Namespace are the daemon's.
	Instance, Namespace string
	// Account is the ServiceAccount whose rights are checked. Nil is the caller.
	Account *types.NamespacedName
	// Pools have their namespace and idle image filled in.
	Pools     []config.Pool
	Calendars map[string]config.Calendar
	// ServesWarmPools is set if the file has a team with namespaces.
	ServesWarmPools bool
}

// Run returns the installation's findings and then each pool's, worst first. It fails only if the cluster does not answer.
func Run(ctx context.Context, options Options, now time.Time) ([]Finding, error) {
	c, err := readCluster(ctx, options)
	if err != nil {
		return nil, err
	}
	general := &report{}
	c.checkRights(ctx, general)
	calendars := c.checkCalendars(ctx, general, now)

	reports := []*report{general}
	var group errgroup.Group
	group.SetLimit(workers)
	for _, pool := range options.Pools {
		e := &exam{cluster: c, report: &report{pool: pool.Name}, pool: pool, now: now, calendars: calendars}
		reports = append(reports, e.report)
		group.Go(func() error {
			e.run(ctx)
			return ctx.Err()
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	findings := []Finding{}
	for _, r := range reports {
		findings = append(findings, r.worstFirst()...)
	}
	return findings, nil
}

// exam is the examination of one pool.
type exam struct {
	*cluster
	*report
	pool      config.Pool
	now       time.Time
	calendars map[string]scheduler.Calendar

	followed *workload.Workload
	objects  provisioner.Objects
}

func (e *exam) run(ctx context.Context) {
	e.checkQueries(ctx)
	if !e.follow(ctx) {
		return
	}
	e.objects = provisioner.Render(provisioner.Owner{Instance: e.Instance}, e.pool.Spec, 1)
	e.admitTolerations(ctx)
	e.checkPriority(ctx)
	e.checkCacheClass()
	e.checkHardAffinity()
	e.checkStaticNodePool()
	e.checkWaitingPods(ctx)
	if atZero := e.checkKarpenter(); !atZero {
		e.checkNodes()
	}
	if !e.checkNamespace(ctx) {
		return
	}
	e.checkPullSecrets(ctx)
	e.checkAdmission(ctx)
	e.checkWarmup(ctx)
	e.checkQuotas(ctx)
	e.checkOtherWriters(ctx)
}

// placeholder is nil for a pool that has only an image cache.
func (e *exam) placeholder() *corev1.PodTemplateSpec {
	switch {
	case e.objects.Deployment != nil:
		return &e.objects.Deployment.Spec.Template
	case e.objects.PerNode != nil:
		return &e.objects.PerNode.Spec.Template
	case e.objects.PodTemplate != nil:
		return &e.objects.PodTemplate.Template
	}
	return nil
}

type report struct {
	pool     string
	findings []Finding
}

func (r *report) add(severity Severity, check, message, fix string) {
	r.record(Finding{Severity: severity, Check: check, Message: message, Fix: fix})
}

// foresee records an error that the daemon would show as a condition, with the fix that it would give.
func (r *report) foresee(check, message, condition, reason string) {
	r.record(Finding{Severity: Error, Check: check, Message: message, Fix: advice.For(r.pool, condition, reason).Fix, Condition: condition})
}

func (r *report) record(finding Finding) {
	if finding.Pool = r.pool; !slices.Contains(r.findings, finding) {
		r.findings = append(r.findings, finding)
	}
}

// unreadable records a failed read, if there was one.
func (r *report) unreadable(check string, err error) bool {
	if err != nil {
		r.add(Unchecked, check, err.Error(), "run doctor as someone who may do this, such as a cluster administrator")
	}
	return err != nil
}

func (r *report) worstFirst() []Finding {
	order := []Severity{Error, Warning, Unchecked}
	slices.SortStableFunc(r.findings, func(a, b Finding) int {
		return cmp.Compare(slices.Index(order, a.Severity), slices.Index(order, b.Severity))
	})
	return r.findings
}

func errorIf(certain bool) Severity {
	if certain {
		return Error
	}
	return Warning
}

// some lists the first few names, sorted and each once.
func some(names []string) string {
	const most = 8
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
