package snapshot

// The sources that are looked up by name in a decision's proposals.
const (
	SourceNodeCount = "nodeCount"
	SourceFloor     = "floor"
	SourceHolds     = "holds"
	SourceForecast  = "forecast"
)
