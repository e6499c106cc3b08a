package e2e

// dashboardModuleCases call the page's pure functions, in the browser, with instants that a test cannot wait for.
var dashboardModuleCases = map[string]struct{ module, expression, want string }{
	"a week starts at the pool's midnight": {
		"week.js", `m.weekQuery(Date.parse('2027-03-01T16:00Z'), 'Asia/Kathmandu').get('from')`, "2027-02-28T18:15:00.000Z",
	},
	"a day starts at 01:00 where midnight is skipped": {
		"week.js", `m.weekQuery(Date.parse('2022-09-11T20:00Z'), 'America/Santiago').get('from')`, "2022-09-11T04:00:00.000Z",
	},
	"a window keeps its wall times over midnight and a change of the clocks": {
		"week.js", `m.layOutWeek({from: '2027-03-26T23:00Z', until: '2027-04-04T00:00Z', steps: [
			{at: '2027-03-26T23:00Z', count: 0}, {at: '2027-03-27T17:00Z', count: 4}, {at: '2027-03-28T10:00Z', count: 0},
		]}, 'Europe/Berlin').days.slice(0, 3).map(day => day.weekday + day.blocks.map(b => ' ' + b.left + '+' + b.width))`,
		"Sat 75+25,Sun 0+50,Mon",
	},
	"the days after a plan that was cut short are unknown": {
		"week.js", `m.layOutWeek({from: '2027-03-01T00:00Z', until: '2027-03-02T00:00Z', steps: [{at: '2027-03-01T00:00Z', count: 4}]}, 'UTC')
			.days.slice(0, 2).map(day => String(day.blocks[0].count))`,
		"4,null",
	},
	"an unknown figure is a gap in a line": {
		"plot.js", `m.trace([{at: 0, value: 5}, {at: 1, value: null}, {at: 2, value: 0}, {at: 3, value: 0}], x => x, y => y, true).line.replaceAll('.00', '')`,
		"M0,5L1,5M2,0L3,0L3,0",
	},
	"a pool that waits for nodes is a problem only after its lead time": {
		"health.js", `[299, 300].map(seconds => m.stateOf({wanted: 3, warm: 1}, m.findings({
			leadTimeSeconds: 300, conditions: [{type: 'Short', reason: 'Unschedulable', lastTransitionTime: '1970-01-01T00:00Z'}],
		}, seconds * 1000)).label)`,
		"Warming,Short",
	},
	"durations round up into the next unit": {
		"time.js", `[45, 3599, 5400, 86399, 97200].map(seconds => m.duration(seconds * 1000).replace(/\s/g, ''))`, "45s,1h,1h30min,24h,1d3h",
	},
}
