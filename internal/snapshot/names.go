package snapshot

// The sources that are looked up by name in a decision's proposals.
const (
	SourceNodeCount = "nodeCount"
	SourceFloor     = "floor"
	SourceHolds     = "holds"
	SourceForecast  = "forecast"
)

// The conditions that the daemon adds to the provisioner's. Like those, each is listed only while it is True.
const (
	ConditionOverridden        = "Overridden"
	ConditionOverrideIgnored   = "OverrideIgnored"
	ConditionInvalid           = "Invalid"
	ConditionRecordUnreadable  = "RecordUnreadable"
	ConditionRemoved           = "Removed"
	ConditionSourceFailing     = "SourceFailing"
	ConditionSourceStale       = "SourceStale"
	ConditionDataLate          = "DataLate"
	ConditionWorkloadNotCopied = "WorkloadNotCopied"
	ConditionWorkloadMissing   = "WorkloadMissing"
	ConditionLeadTimeTooShort  = "LeadTimeTooShort"
	// ConditionNodeSizeUnknown and ConditionNodeSizesDiffer are about the nodes that a fillNode pool measures.
	ConditionNodeSizeUnknown = "NodeSizeUnknown"
	ConditionNodeSizesDiffer = "NodeSizesDiffer"
	ConditionBudgetAtRisk    = "BudgetAtRisk"
	ConditionBudgetExhausted = "BudgetExhausted"
	ConditionBudgetUnknown   = "BudgetUnknown"
	ConditionPodsCannotStart = "PodsCannotStart"
	ConditionApplyFailing    = "ApplyFailing"
	// ConditionSpecIgnored is a WarmPool that runs on its last good spec.
	ConditionSpecIgnored = "SpecIgnored"
)
