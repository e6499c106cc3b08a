package snapshot

// ConditionSpecIgnored is a WarmPool that runs on its last good spec.
const ConditionSpecIgnored = "SpecIgnored"
