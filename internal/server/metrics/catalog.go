package metrics

import "github.com/prometheus/client_golang/prometheus"

// Every replica exports these.
var (
	buildInfo = gauge("build_info", "Always 1. The label has the version.", "version")
	leader    = gauge("leader", "1 on the replica that holds the Lease.")
	dryRun    = gauge("dry_run", "1 if the replica writes nothing.")
	ready     = gauge("ready", "1 once the replica has decided every pool.")

	clusterFailing = gauge("cluster_failing", "1 while the API server cannot be reached or refuses the replica.")

	reloadSuccessful = gauge("config_reload_successful", "0 while the file is refused and the last good one is in use.")
	reloads          = counter("config_reloads_total", "Changed files that were taken.")
	reloadFailures   = counter("config_reload_failures_total", "Changed files that were refused.")
	configLoadedAt   = gauge("config_loaded_timestamp_seconds", "When the file in use was loaded.")
)

// Only the leader exports these.
var (
	poolInfo  = gauge("pool_info", "Always 1. The origin is file or api.", "pool", "origin")
	condition = gauge("pool_condition", "1 for each condition that is true.", "pool", "condition", "reason")
	suspended = gauge("pool_suspended", "1 while the pool is suspended.", "pool")

	wanted  = gauge("pool_wanted_placeholders", "Placeholders that the pool should have.", "pool")
	warm    = gauge("pool_warm_placeholders", "Placeholders on a Ready node that holds the pool's images.", "pool")
	running = gauge("pool_running_placeholders", "Placeholders that run, warm or not.", "pool")
	pending = gauge("pool_pending_placeholders", "Placeholders that wait for a node or have not started.", "pool")
	failed  = gauge("pool_failed_placeholders", "Placeholders that have failed.", "pool")
	most    = gauge("pool_max_placeholders", "The cap in force.", "pool")

	zoneWanted = gauge("pool_zone_wanted_placeholders", "A zone's even share of the count.", "pool", "zone")
	zoneWarm   = gauge("pool_zone_warm_placeholders", "Warm placeholders in a zone.", "pool", "zone")

	proposed     = gauge("pool_source_proposed_placeholders", "What a source asks for, before any cap.", "pool", "source")
	sourceUp     = gauge("pool_source_up", "0 while a source is loading or failing.", "pool", "source")
	sourceStale  = gauge("pool_source_stale", "1 once a source has had no answer for its staleAfter, and asks for nothing.", "pool", "source")
	triggerValue = gauge("pool_trigger_value", "A trigger's latest value, before perNode.", "pool", "trigger")

	forecastDemand = gauge("pool_forecast_demand", "The latest value of the forecast's query.", "pool")
	bound          = gauge("pool_forecast_bound", "What demand is foreseen to stay under during the lead time.", "pool")
	coverage       = gauge("pool_forecast_coverage_ratio", "The share of recent bounds that demand stayed under.", "pool")
	targetCoverage = gauge("pool_forecast_target_coverage_ratio", "The forecast's quantile.", "pool")
	costRatio      = gauge("pool_forecast_cost_ratio", "The cost of the model's bounds over that of a fixed headroom. Below 1 is better.", "pool")
	fallback       = gauge("pool_forecast_fallback", "1 while a fixed headroom stands in for the model.", "pool")

	timeToWarm  = gauge("pool_time_to_warm_seconds", "The 90th percentile of the time that the latest new nodes took to warm.", "pool")
	leadTime    = gauge("pool_lead_time_seconds", "The pool's leadTime.", "pool")
	preemptions = counter("pool_preemptions_total", "Placeholders that gave way to other pods.", "pool")
	idleSeconds = counter("pool_idle_placeholder_seconds_total", "Time that placeholders have had a node, or that their worth of room was kept free, added up.", "pool")
	idleCost    = counter("pool_idle_cost_total", "The cost of that time, in the currency of the prices.", "pool")
	hourlyCost  = gauge("pool_placeholder_hourly_cost", "The price of one placeholder for an hour.", "pool")

	cachePods     = gauge("pool_image_cache_pods", "Image-cache pods, one to a node.", "pool")
	cacheReady    = gauge("pool_image_cache_ready_pods", "Cache pods labelled ready. An open breaker labels all of them.", "pool")
	cachePending  = gauge("pool_image_cache_pending_pods", "Cache pods that are still pulling.", "pool")
	cacheDegraded = gauge("pool_image_cache_degraded_pods", "Cache pods that lack an image after degradedAfter.", "pool")
	breakerOpen   = gauge("pool_circuit_breaker_open", "1 while the breaker is open, by hand or by itself.", "pool")

	holds          = gauge("pool_holds", "Holds that have not expired, including those that start later.", "pool")
	overrides      = gauge("pool_overrides", "Fields set through the API on top of the file.", "pool")
	oldestOverride = gauge("pool_oldest_override_timestamp_seconds", "When the oldest override with no expiry was set.", "pool")
)

type metric struct {
	name string
	kind prometheus.ValueType
	desc *prometheus.Desc
}

// catalog lists the metrics above.
var catalog []*metric

func gauge(name, help string, labels ...string) *metric {
	return define(prometheus.GaugeValue, name, help, labels)
}

func counter(name, help string, labels ...string) *metric {
	return define(prometheus.CounterValue, name, help, labels)
}

func define(kind prometheus.ValueType, name, help string, labels []string) *metric {
	name = "forewarm_" + name
	m := &metric{name: name, kind: kind, desc: prometheus.NewDesc(name, help, labels, nil)}
	catalog = append(catalog, m)
	return m
}
