package scheduler_test

import (
	"fmt"
	"log"
	"time"

	"github.com/forewarm/forewarm/scheduler"
)

var midnight = time.Date(2027, time.January, 4, 0, 0, 0, 0, time.UTC)

// A floor is a total, so the real pods that already run count toward it.
func ExampleDecide() {
	policy := scheduler.Policy{NodeCount: 2, Floor: 10}
	for _, running := range []int{0, 6, 15} {
		inputs := scheduler.Inputs{RealPods: map[string]int{"": running}}
		decision, _ := scheduler.Decide(policy, midnight, inputs, scheduler.Memory{})
		fmt.Println(running, "real pods:", decision.Count, "placeholders")
	}
	// Output:
	// 0 real pods: 10 placeholders
	// 6 real pods: 4 placeholders
	// 15 real pods: 2 placeholders
}

// Each call returns the memory for the next one. Here that keeps a peak for five minutes after the queue has emptied.
func ExampleDecide_memory() {
	var decision scheduler.Decision
	var memory scheduler.Memory
	for i, total := range []int{8, 0, 0, 0} {
		now := midnight.Add(time.Duration(i) * 3 * time.Minute)
		queue := scheduler.Reading{Source: "trigger/queue", Known: true, Total: total, ScaleDownDelay: 5 * time.Minute}
		decision, memory = scheduler.Decide(scheduler.Policy{}, now, scheduler.Inputs{Readings: []scheduler.Reading{queue}}, memory)
		fmt.Println(now.Format("15:04"), decision.Count)
	}
	// Output:
	// 00:00 8
	// 00:03 8
	// 00:06 8
	// 00:09 0
}

// The count rises a lead time before the window opens, so that the nodes are there when it does.
func ExamplePlan() {
	nightly, err := scheduler.ParseCron("0 2 * * *", 45*time.Minute)
	if err != nil {
		log.Fatal(err)
	}
	policy := scheduler.Policy{
		NodeCount: 1, LeadTime: 10 * time.Minute,
		Windows: []scheduler.Window{{Name: "nightly", When: nightly, NodeCount: new(20)}},
	}
	for _, step := range scheduler.Plan(policy, scheduler.Interval{Start: midnight, End: midnight.AddDate(0, 0, 1)}, nil) {
		fmt.Println(step.At.Format("15:04"), step.Count)
	}
	// Output:
	// 00:00 1
	// 01:50 20
	// 02:45 1
}
