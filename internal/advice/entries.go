package advice

// An entry is the advice for one type of condition. With a reason, it is for that reason only.
type entry struct {
	condition, reason string
	severity          Severity
	// afterLeadTime marks a condition that is normal until it is as old as the pool's lead time.
	afterLeadTime bool
	// POOL in fix stands for the pool's name.
	cause, fix string
}

var waiting = entry{
	severity: Waiting,
	cause:    "Placeholders are waiting for new nodes.",
	fix:      "Nothing yet. This is a problem only if it lasts longer than the pool's lead time.",
}

var unlisted = entry{
	severity: Error,
	cause:    "The pool is not as it should be.",
	fix:      "Read the condition's message, and run `forewarm doctor`.",
}

// entries is sorted by condition and reason. Each condition has an entry with no reason, which covers the reasons that have none.
// After a change, `go test ./internal/advice -update` rewrites the runbook.
var entries = []entry{
	{
		condition: "ApplyFailing", severity: Error,
		cause: "The API server refuses a write that the pool needs. The daemon lacks a right, or a policy forbids the object.",
		fix:   "Restore the right, or satisfy the policy that the message quotes. `forewarm doctor` lists missing rights.",
	},
	{
		condition: "BackendUnavailable", severity: Error,
		cause: "The cluster cannot serve the pool's `backend`.",
		fix:   "Correct what the message names, or set `backend: deployment`, which works with every autoscaler.",
	},
	{
		condition: "BackendUnavailable", reason: "Forbidden", severity: Error,
		cause: "The daemon may not read the objects of the pool's `backend`.",
		fix:   "Run `forewarm doctor`, which names the chart value that grants the right.",
	},
	{
		condition: "BackendUnavailable", reason: "NoController", severity: Error,
		cause: "No autoscaler acts on the pool's CapacityBuffer or NodePool.",
		fix:   "Turn capacity buffers or static capacity on in the autoscaler, or use `backend: deployment`.",
	},
	{
		condition: "BackendUnavailable", reason: "NotFound", severity: Error,
		cause: "The pool's `nodePool` does not exist.",
		fix:   "Create the NodePool with `spec.replicas: 0`, or correct the name.",
	},
	{
		condition: "BackendUnavailable", reason: "NotInstalled", severity: Error,
		cause: "The cluster does not have the resource that the pool's `backend` needs.",
		fix:   "For a CapacityBuffer, turn capacity buffers on in Karpenter 1.14 or Cluster Autoscaler 1.34.5 or later. Or use `backend: deployment`.",
	},
	{
		condition: "BackendUnavailable", reason: "NotStatic", severity: Error,
		cause: "The pool's `nodePool` has no `spec.replicas`, and Karpenter does not let that be added.",
		fix:   "Create the NodePool anew with `spec.replicas: 0`.",
	},
	{
		condition: "BudgetAtRisk", severity: Warning,
		cause: "The spend so far, the schedule ahead and the recent pace would pass a budget before its day or month ends.",
		fix:   "Run `forewarm report` to see who spends. Lower those pools' counts, or raise the budget that the message names.",
	},
	{
		condition: "BudgetExhausted", severity: Error,
		cause: "A budget that several pools share is spent, so none of them has placeholders until its day or month ends.",
		fix:   "Run `forewarm report` to see who spent it. To go on now, raise that budget in the file.",
	},
	{
		condition: "BudgetExhausted", reason: "PoolBudget", severity: Error,
		cause: "The pool's own budget is spent, so it has no placeholders until the day or month ends.",
		fix:   "To go on now, raise it for a while: `forewarm ensure POOL --set budget.daily=N --ttl 12h`, or the same with `budget.monthly`.",
	},
	{
		condition: "BudgetUnknown", severity: Error,
		cause: "The ledger cannot be read, so what is left of a budget is not known, and the count cannot rise.",
		fix:   "Restore the daemon's access, or correct the ConfigMap that the message names. Deleting that ConfigMap also works, but may lose its figures.",
	},
	{
		condition: "BudgetUnknown", reason: "NoPrice", severity: Error,
		cause: "The pool is under a budget, and its size came from the cluster with a resource that has no price. It has no placeholders.",
		fix:   "Add that resource to `prices`, or give the pool a `costPerHour`.",
	},
	{
		condition: "CircuitBreakerOpen", severity: Warning,
		cause: "Someone opened the breaker, so every node is marked ready, whether or not it has the images.",
		fix:   "Once no cache pod is degraded, close the breaker with `forewarm breaker POOL close`.",
	},
	{
		condition: "CircuitBreakerOpen", reason: "Automatic", severity: Warning,
		cause: "Too many nodes lack the images, so the breaker opened by itself and every node is marked ready.",
		fix:   "Fix the failing pulls. The breaker then closes by itself.",
	},
	{
		condition: "DataLate", severity: Warning,
		cause: "The newest values of a forecast's query change after they are read, so the forecast acts on incomplete data.",
		fix:   "Set the forecast's `delay` to the value in the message.",
	},
	{
		condition: "ImageCacheDegraded", severity: Error,
		cause: "The namespace refuses the image-cache pods, because of a quota or a policy.",
		fix:   "Raise the quota or change the policy that the message quotes, or give the pool a namespace of its own.",
	},
	{
		condition: "ImageCacheDegraded", reason: "ClassPreempts", severity: Warning,
		cause: "Under the class in `imageCache.priorityClassName`, a cache pod could evict a real pod. So the cache uses its built-in class.",
		fix:   "Name a class that has `preemptionPolicy: Never`.",
	},
	{
		condition: "ImageCacheDegraded", reason: "DiskPressure", severity: Warning,
		cause: "A node's disk is nearly full. The cache has left that node, so that the kubelet can delete images and need not evict pods.",
		fix:   "Give the nodes larger disks, or cache fewer images. The cache returns by itself once the node has room.",
	},
	{
		condition: "ImageCacheDegraded", reason: "ImagesMissing", severity: Error,
		cause: "Nodes cannot pull an image. Its name or tag may be wrong, a pull secret may be missing, or the registry may be down.",
		fix: "Fix the tag, the pull secret or the registry. If pods with the hard affinity are waiting, " +
			"open the breaker with `forewarm breaker POOL open`, so that they start cold.",
	},
	{
		condition: "ImageCacheDegraded", reason: "StepFailing", severity: Error,
		cause: "A warm-up step fails, cannot start or takes too long, so its nodes are not marked ready.",
		fix: "Read the step's output with `kubectl logs`, and fix the step. If pods with the hard affinity are waiting, " +
			"open the breaker with `forewarm breaker POOL open`, so that they start cold.",
	},
	{
		condition: "Invalid", severity: Error,
		cause: "The pool's definition is not valid, so its count cannot rise.",
		fix:   "Correct the field that the message names. For a pool made through the API, use `forewarm ensure POOL`.",
	},
	{
		condition: "Invalid", reason: "NoRequests", severity: Error,
		cause: "The followed workload requests no resources, so a placeholder would hold nothing.",
		fix:   "Give its containers requests, or the pool a `hardwareProfile`.",
	},
	{
		condition: "LeadTimeTooShort", severity: Warning,
		cause: "New nodes take longer to warm up than the pool allows for, so scheduled capacity comes late.",
		fix:   "Raise `leadTime` to the value in the message.",
	},
	{
		condition: "NameConflict", severity: Error,
		cause: "An object with the pool's name belongs to someone else, and Forewarm leaves it alone.",
		fix:   "Delete that object, or rename the pool.",
	},
	{
		condition: "NamespaceNotWatched", severity: Error,
		cause: "The daemon does not watch the pool's namespace, or has no rights there.",
		fix:   "Give the daemon rights in the namespace, and add the namespace to `--pool-namespaces` if that flag is set.",
	},
	{
		condition: "NamespaceNotWatched", reason: "Unreachable", severity: Error,
		cause: "The API server does not answer, so the pool's pods cannot be seen.",
		fix:   "Check the API server and any NetworkPolicy. The daemon recovers by itself.",
	},
	{
		condition: "NodeSizeUnknown", severity: Error,
		cause: "The daemon cannot read the nodes and their pods, so `fillNode` cannot measure them.",
		fix:   "Set the chart's value `fillNode` to true. `forewarm doctor` lists missing rights.",
	},
	{
		condition: "NodeSizeUnknown", reason: "Measuring", severity: Warning, afterLeadTime: true,
		cause: "The pool has no node to measure, and its one small placeholder has not brought one.",
		fix:   "Check that the autoscaler has a node group that matches the pool's `nodeSelector` and tolerations.",
	},
	{
		condition: "NodeSizesDiffer", severity: Info,
		cause: "The pool's nodes are of several sizes, so a placeholder fills only the smallest.",
		fix:   "Narrow the pool's `nodeSelector` to one size of node.",
	},
	{
		condition: "OtherWriter", severity: Warning,
		cause: "Another controller, such as Argo CD, Flux or an autoscaler of pods, keeps changing the pool's replicas.",
		fix:   "Stop the writer that the message names from managing the pool's objects. Change the count with `forewarm hold` or `forewarm ensure`.",
	},
	{
		condition: "Overridden", severity: Info,
		cause: "Fields that were set through the API hide what the pool's definition says.",
		fix:   "Copy them into the definition if they should stay. `forewarm reset POOL` drops them.",
	},
	{
		condition: "OverrideIgnored", severity: Warning,
		cause: "What was set through the API does not fit the configuration file, so it is ignored.",
		fix:   "Drop it with `forewarm reset POOL`, or set a valid value with `forewarm ensure POOL`.",
	},
	{
		condition: "PodsCannotStart", severity: Warning,
		cause: "Pods with the hard affinity did not start on the nodes that were brought for them, or those nodes never got their images.",
		fix:   "Run `kubectl describe pod` on one to see why it fits no node. Correct the pod or the pool, and a new pod is tried afresh.",
	},
	{
		condition: "PriorityClassUnsafe", severity: Error,
		cause: "The PriorityClass `forewarm-placeholder` was made by someone else, with settings that could harm real pods.",
		fix:   "Run `kubectl delete priorityclass forewarm-placeholder`, and Forewarm makes its own. Or give the pool a `priorityClassName`.",
	},
	{
		condition: "QuotaFull", severity: Warning,
		cause: "Placeholders hold part of a ResourceQuota that is full. A real pod in that namespace is refused before it can preempt one.",
		fix:   "Give the pool a namespace of its own, raise the quota, or scope the quota by priority class so that it leaves out the placeholders.",
	},
	{
		condition: "RecordUnreadable", severity: Error,
		cause: "The ConfigMap with the pool's holds and overrides is damaged, or a newer version wrote it.",
		fix:   "Return to the version that wrote it. Deleting the ConfigMap also works, and loses the pool's holds and overrides.",
	},
	{
		condition: "Removed", severity: Warning,
		cause: "The pool has left the configuration file. Its objects are deleted after `pruneAfter`.",
		fix:   "If that was a mistake, put the pool back in the file. Otherwise wait.",
	},
	{
		condition: "Short", severity: Error,
		cause: "The pool has fewer warm placeholders than it wants.",
		fix:   "Read the condition's message, and run `forewarm doctor`.",
	},
	{
		condition: "Short", reason: "Admission", severity: Error,
		cause: "The API server refuses the placeholders. Either they name a PriorityClass or a ServiceAccount that is missing, or a rule such as a LimitRange forbids them.",
		fix:   "Create what is missing, or change the pool or the rule that is named. A namespace of the pool's own also avoids a rule.",
	},
	{
		condition: "Short", reason: "Launching", severity: Error, afterLeadTime: true,
		cause: "Karpenter has been asked for the NodePool's nodes, and they have not come.",
		fix:   "Look at the NodePool's NodeClaims with `kubectl get nodeclaims`, and at Karpenter's log.",
	},
	{
		condition: "Short", reason: "NoImageCache", severity: Error,
		cause: "A placeholder runs on a node that gets no cache pod or no warm-up pod, so that node is paid for and never warm.",
		fix:   "Correct what the message names. Often the pool needs a `nodeSelector` or a toleration.",
	},
	{
		condition: "Short", reason: "NodeUnavailable", severity: Error,
		cause: "A placeholder is on a node that is not ready, is cordoned or is being removed.",
		fix:   "Bring the node back, or drain it so that the placeholder moves.",
	},
	{
		condition: "Short", reason: "NotStarting", severity: Error,
		cause: "Placeholders have nodes but do not run. Usually the nodes cannot pull the pause image.",
		fix:   "Read the pods' Events with `kubectl describe pod`, and fix the pull or the error that they name.",
	},
	{
		condition: "Short", reason: "PreparingNode", severity: Warning, afterLeadTime: true,
		cause: "Placeholders have nodes, which are still pulling images or running warm-up steps after the lead time.",
		fix:   "Fix the pull or the step if the message names a failure. Otherwise raise `leadTime`, or set it to `auto`.",
	},
	{
		condition: "Short", reason: "Quota", severity: Error,
		cause: "A ResourceQuota has no room for more placeholders.",
		fix:   "Raise the quota, or give the pool a namespace of its own.",
	},
	{
		condition: "Short", reason: "Unschedulable", severity: Error, afterLeadTime: true,
		cause: "No node has room for a placeholder, and none came within the lead time. The node group may be at its maximum, or the cloud out of quota or capacity.",
		fix:   "Check the node group's maximum, the cloud's quota and the autoscaler's log. `forewarm doctor` finds a size, selector or taint that no node can meet.",
	},
	{
		condition: "SourceFailing", severity: Warning,
		cause: "A forecast's or trigger's query or URL has no usable answer. Its last good value counts until `staleAfter`.",
		fix:   "Try the query or URL yourself, until it gives one number. An empty result is no answer, so add `or vector(0)` where empty means zero.",
	},
	{
		condition: "SourceFailing", reason: "Calendar", severity: Warning,
		cause: "A calendar does not load, or has events that cannot be read.",
		fix:   "Correct the document or its address.",
	},
	{
		condition: "SourceFailing", reason: "Pods", severity: Warning,
		cause: "The pool's real pods cannot be counted.",
		fix:   "Give the pool a `podSelector` or `workload`, and let the daemon list and watch those pods.",
	},
	{
		condition: "SourceStale", severity: Error,
		cause: "A source has had no answer for its `staleAfter`, and has stopped asking for capacity.",
		fix:   "Fix the error in the pool's `SourceFailing` condition. Meanwhile, cover the demand with `forewarm hold POOL --node-count N --ttl 2h`.",
	},
	{
		condition: "SpecIgnored", severity: Warning,
		cause: "The WarmPool's latest spec is invalid, so its last good one stays in force.",
		fix:   "Correct the field that the message names. `forewarm validate --warm-pools FILE` checks a manifest.",
	},
	{
		condition: "SurplusNodes", severity: Warning,
		cause: "Finished or static pods remain on spare nodes of the NodePool, so removing a node could evict a running pod.",
		fix:   "Delete the finished pods, as with `ttlSecondsAfterFinished` on Jobs.",
	},
	{
		condition: "WorkloadMissing", severity: Error,
		cause: "The workload that the pool follows does not exist, or the daemon may not read it.",
		fix:   "Correct the kind, namespace and name under `workload`, deploy the workload, or let the daemon read it.",
	},
	{
		condition: "WorkloadNotCopied", severity: Warning,
		cause: "The followed workload claims a device that the placeholders cannot claim, so they may be on nodes that lack it.",
		fix:   "Put the pool in the workload's namespace, with `backend: deployment`, and claim through a template. Or give the pool a `nodeSelector` for the nodes that have the device.",
	},
	{
		condition: "WorkloadNotCopied", reason: "Windows", severity: Error,
		cause: "The followed workload runs on Windows, and Forewarm's cache pods run only on Linux.",
		fix:   "Remove the pool's `images` and `warmup`.",
	},
}
