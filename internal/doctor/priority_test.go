package doctor

import "testing"

const followShop = "workload: {kind: Deployment, name: shop}, nodeSelector: {kubernetes.io/os: linux}, images: []"

func TestAMissingPriorityClass(t *testing.T) {
	newWard(t).pool("priorityClassName: absent").finds("error priority … PriorityClass absent does not exist")
}

func TestAPriorityBelowTheCutoff(t *testing.T) {
	w := newWard(t)
	w.add("PriorityClass", "at-cutoff", "value: -10")
	w.add("PriorityClass", "too-low", "value: -11")
	w.pool("priorityClassName: at-cutoff").finds()
	w.pool("priorityClassName: too-low").finds("error priority-cutoff … priority -11 (class too-low) … cutoff of -10")

	w.addCRD("nodepools", "NodePool", karpenterGroup, "v1")
	w.withNodePool("default", whenEmpty, "")
	w.finds("warning priority-cutoff")
}

func TestACutoffThatTheAutoscalerHasRaised(t *testing.T) {
	w := newWard(t)
	w.addWorkload("Deployment", "autoscaler", "containers: [{name: main, image: autoscaler, args: [--v=4, --expendable-pods-priority-cutoff=0]}]")
	w.pool("").finds("error priority-cutoff … priority -9 … cutoff of 0")
}

func TestABuiltInClassThatExistsWithAnotherValue(t *testing.T) {
	w := newWard(t)
	w.add("PriorityClass", "forewarm-placeholder", "value: 0")
	w.pool("").finds("error preemption … pods that name no class have priority 0, which is not above")
}

func TestAGlobalDefaultClassBelowThePlaceholders(t *testing.T) {
	w := newWard(t)
	w.add("PriorityClass", "everyone", "value: -9, globalDefault: true")
	w.pool("").finds("error preemption … priority -9 (class everyone) … a class above -9")
}

func TestAFollowedWorkloadThatCannotPreempt(t *testing.T) {
	for class, want := range map[string]string{"value: -20": "not above", "value: 100, preemptionPolicy: Never": "never preempts"} {
		t.Run(want, func(t *testing.T) {
			w := newWard(t)
			w.add("PriorityClass", "batch", class)
			w.addWorkload("Deployment", "shop", "priorityClassName: batch, "+requesting("cpu: 1"))
			w.pool(followShop).finds("error preemption … Deployment/$NS/shop … " + want)
		})
	}
}

func TestSelectedPodsThatCannotPreempt(t *testing.T) {
	w := newWard(t)
	w.add("PriorityClass", "scavenger", "value: -50")
	for _, name := range []string{"a", "b"} {
		w.add("Pod", name, "metadata: {labels: {app: $NS}}, spec: {priorityClassName: scavenger, "+requesting("cpu: 1")+"}")
	}
	w.pool("podSelector: app=other").finds()
	w.pool("podSelector: app=$NS").finds("error preemption … pods that match podSelector have priority -50")
}

func TestAWorkloadThatGivesNoShape(t *testing.T) {
	w := newWard(t)
	w.pool(followShop).finds("error workload … Deployment/$NS/shop does not exist")
	w.addWorkload("Deployment", "shop", requesting(""))
	w.finds("error workload … requests no resources")
}

func TestHardAffinityOnAFollowedWorkload(t *testing.T) {
	const hard = `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
		{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {c3__warm_images_ready-0: 0true0}}}]}}, nodeSelector: {team: shop}, `
	w := newWard(t, labelled("team", "shop"))
	w.add("PriorityClass", "urgent", "value: 2000000")
	w.addWorkload("Deployment", "shop", hard+requesting("cpu: 1"))
	w.addWorkload("Deployment", "urgent", hard+"priorityClassName: urgent, "+requesting("cpu: 1"))

	w.pool("workload: {kind: Deployment, name: shop}").finds()
	w.pool(followShop).finds("error hard-affinity … this pool has none")
	w.pool("workload: {kind: Deployment, name: urgent}").finds("error hard-affinity … outranks it … at most 1000000")
}
