//go:build autoscaler

package autoscaler

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
	"github.com/forewarm/forewarm/test/internal/scene"
)

// The day's times are in seconds from its start. Each pod takes a node.
const (
	dayLength = 330
	dayBoot   = 40 * time.Second
	// dayLead is what leadTime: auto makes of dayBoot. The timer and the script are given the same.
	dayLead = 60
	jobCPU  = "3.5"

	batchAt, batchSize = 150, 12
)

type job struct{ arrives, runs int }

// dayJobs are a morning rise that lasts until the evening, a batch on top of it, and one job in the evening.
func dayJobs() []job {
	var jobs []job
	for _, arrives := range []int{65, 71, 74, 82, 85, 93, 96, 103} {
		jobs = append(jobs, job{arrives, 220 - arrives})
	}
	for range batchSize {
		jobs = append(jobs, job{batchAt, 40})
	}
	return append(jobs, job{255, 20})
}

// A day is one set-up's namespace, NodePool and clock.
type day struct {
	*scene.Scene
	fleet *testcluster.Fleet
	pods  *podLog
	start time.Time
	steps sync.WaitGroup
	// goneBefore is the nodes that came and went before the start.
	goneBefore int
}

func (d *day) time(second int) time.Time { return d.start.Add(time.Duration(second) * time.Second) }

func (d *day) at(second int, step func()) {
	d.steps.Go(func() {
		time.Sleep(time.Until(d.time(second)))
		step()
	})
}

// A setUp prepares during the night, and returns what sets its timers once the day's start is known.
type setUp struct {
	name    string
	prepare func(*day) (begin func())
}

var setUps = []setUp{
	{"no headroom", func(*day) func() { return func() {} }},
	{"static pause Deployment", staticHeadroom},
	{"pause Deployment on a timer", timedHeadroom},
	{"Forewarm", withForewarm},
	{"script that knows every pod", perfectScript},
}

func (d *day) pauseDeployment() (scale func(replicas int32)) {
	class := &schedulingv1.PriorityClass{ObjectMeta: metav1.ObjectMeta{Name: d.Namespace}, Value: -9}
	_, err := d.Cluster.Client.SchedulingV1().PriorityClasses().Create(d.T.Context(), class, metav1.CreateOptions{})
	require.NoError(d.T, err)
	pod, deployments := d.Pod("pause", jobCPU), d.Cluster.Client.AppsV1().Deployments(d.Namespace)
	pod.Spec.PriorityClassName = class.Name
	name := metav1.ObjectMeta{Name: "pause"}
	_, err = deployments.Create(d.T.Context(), &appsv1.Deployment{ObjectMeta: name, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(0)), Selector: &metav1.LabelSelector{MatchLabels: pod.Labels},
		Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels}, Spec: pod.Spec},
	}}, metav1.CreateOptions{})
	require.NoError(d.T, err)
	return func(replicas int32) {
		scale := &autoscalingv1.Scale{ObjectMeta: name, Spec: autoscalingv1.ScaleSpec{Replicas: replicas}}
		_, err := deployments.UpdateScale(d.T.Context(), name.Name, scale, metav1.UpdateOptions{})
		assert.NoError(d.T, err)
	}
}

// staticHeadroom is the least that covers the peak, which is the batch.
func staticHeadroom(d *day) func() {
	d.pauseDeployment()(batchSize)
	return func() { d.WaitForRunning("pause", batchSize) }
}

// timedHeadroom has the steps of Forewarm's windows. Each ends soon after its last pod has come, which is a timer's best case.
func timedHeadroom(d *day) func() {
	scale := d.pauseDeployment()
	return func() {
		for second, replicas := range map[int]int32{
			65 - dayLead: 4, 85 - dayLead: 8, batchAt - dayLead: batchSize, batchAt + 10: 0, 250 - dayLead: 1, 265: 0,
		} {
			d.at(second, func() { scale(replicas) })
		}
	}
}

func withForewarm(d *day) func() {
	const pool = `$AUTH
pools:
  - name: ci
    nodeSelector: {test: $NS}
    hardwareProfile: {fillNode: true}
    leadTime: auto
    podSelector: app=job
    podNamespaces: [$NS]
`
	// A hold stands for the days before, from which Forewarm knows the nodes' size and their time to warm.
	d.Write(pool)
	daemon := d.Start()
	daemon.Must(d.T, "PUT", "/api/v1/pools/ci/holds/yesterday", `{"nodeCount": 4, "ttl": "1h"}`)
	daemon.WaitForWarm("ci", 4)
	daemon.WaitFor("ci", func(c *assert.CollectT, status api.Status) { assert.EqualValues(c, dayLead, status.LeadTimeSeconds) })
	daemon.Must(d.T, "DELETE", "/api/v1/pools/ci/holds/yesterday", "")
	waitForNodes(d.T, d.fleet, 0)

	return func() {
		between := func(from, until int) string {
			return fmt.Sprintf("from: %s, until: %s", d.time(from).Format(time.RFC3339), d.time(until).Format(time.RFC3339))
		}
		d.Write(pool + fmt.Sprintf(`    windows:
      - {name: early, %s, floor: 4}
      - {name: day, %s, floor: 8}
      - {name: batch, %s, floor: %d, add: true, refill: false}
      - {name: evening, %s, floor: 1}`,
			between(65, 85), between(85, 220), between(batchAt, 220), batchSize, between(250, 280)))
	}
}

// perfectScript keeps a pause pod for each job that comes within a lead time, until that job has come.
func perfectScript(d *day) func() {
	scale := d.pauseDeployment()
	changes := map[int]int32{}
	for _, job := range dayJobs() {
		changes[job.arrives-dayLead]++
		changes[job.arrives]--
	}
	return func() {
		var total int32
		for _, second := range slices.Sorted(maps.Keys(changes)) {
			total += changes[second]
			replicas := total
			d.at(second, func() { scale(replicas) })
		}
	}
}

// run sends a job, and deletes it once it has run for its time.
func (d *day) run(job job) {
	pods := d.Cluster.Client.CoreV1().Pods(d.Namespace)
	pod, err := pods.Create(d.T.Context(), d.Pod("job", jobCPU), metav1.CreateOptions{})
	require.NoError(d.T, err)
	testcluster.Eventually(d.T, func(c *assert.CollectT) { assert.True(c, d.pods.hasStarted(pod.UID)) })
	time.Sleep(time.Duration(job.runs) * time.Second)
	require.NoError(d.T, pods.Delete(d.T.Context(), pod.Name, metav1.DeleteOptions{}))
}

type dayResult struct {
	waited, paid   float64 // in seconds
	nodes, evicted int
}

func (d *day) result() dayResult {
	result := dayResult{
		paid:  (d.fleet.NodeTime(d.time(dayLength)) - d.fleet.NodeTime(d.start)).Seconds(),
		nodes: d.fleet.Bought() - d.goneBefore, evicted: d.pods.evicted("job"),
	}
	for _, wait := range d.pods.waits("job") {
		result.waited += wait.Seconds()
	}
	return result
}

// BenchmarkWorkingDay plays the same compressed day on each set-up, and compares what the pods waited and the nodes cost.
// The set-ups share one Karpenter, so the moments at which it looks for empty nodes are the same for all.
func BenchmarkWorkingDay(b *testing.B) {
	days, begins := make([]*day, len(setUps)), make([]func(), len(setUps))
	for i, setUp := range setUps {
		d := &day{Scene: scene.New(b, cluster, "")}
		d.pods = watchPods(d.Scene)
		d.fleet = nodePool(d.Scene, testcluster.NodePool{BootTime: dayBoot, ConsolidationPolicy: "WhenEmpty", ConsolidateAfter: "0s"})
		days[i], begins[i] = d, setUp.prepare(d)
	}

	start := time.Now().Add(2 * time.Second).Truncate(time.Second)
	for i, d := range days {
		d.start, d.goneBefore = start, d.fleet.Bought()-d.fleet.Size()
		begins[i]()
		for _, job := range dayJobs() {
			d.at(job.arrives, func() { d.run(job) })
		}
		d.at(dayLength, func() {})
	}
	var results []dayResult
	for _, d := range days {
		d.steps.Wait()
		results = append(results, d.result())
	}

	table := []string{"SET-UP\tPOD-SECONDS WAITED\tNODE-SECONDS BOUGHT\tNODES\tPODS EVICTED"}
	for i, r := range results {
		table = append(table, fmt.Sprintf("%s\t%.0f\t%.0f\t%d\t%d", setUps[i].name, r.waited, r.paid, r.nodes, r.evicted))
	}
	printTable(table)
	static, timer, forewarm, script := results[1], results[2], results[3], results[4]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((forewarm.waited-static.waited)/float64(len(dayJobs())), "s/pod-over-static")
	b.ReportMetric(forewarm.paid/timer.paid, "x-timer")
	b.ReportMetric(forewarm.paid/script.paid, "x-script")
	assert.LessOrEqual(b, forewarm.waited, static.waited+float64(len(dayJobs())), "waits, against the static Deployment")
	assert.Less(b, forewarm.paid, timer.paid, "node-seconds, against the timer")
	assert.LessOrEqual(b, forewarm.paid, 1.1*script.paid, "node-seconds, against the script")
}
