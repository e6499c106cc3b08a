package provisioner

// The verbs of a Rule.
const (
	ReadVerbs  = "list watch"
	writeVerbs = "list watch create update patch delete"
)

// A Rule is some verbs on one resource.
type Rule struct {
	Group, Resource, Verbs string
	// Name limits the rule to one object.
	Name string
}

// A Grant is the rules that one role of the chart gives in a namespace, or in all if that is empty.
type Grant struct {
	Namespace string
	Rules     []Rule
	// Fix says how to get them from the chart.
	Fix string
}

// Grants lists the rights that a Reconciler needs for a pool. The first is the same for every pool of its namespace.
func (s Spec) Grants() []Grant {
	grants := []Grant{{s.Namespace, []Rule{
		{"apps", "deployments", writeVerbs, ""},
		{"apps", "daemonsets", writeVerbs, ""},
		{"", "pods", "list watch create patch delete", ""},
		{"", "events", "list watch create", ""},
	}, "add " + s.Namespace + " to the chart's poolNamespaces"}}
	if own := s.Backend.Traits().grants; own != nil {
		grants = append(grants, own(s)...)
	}
	if s.FillNode || !s.Backend.Traits().RunsPods {
		grants = append(grants, Grant{"", []Rule{{"", "pods", ReadVerbs, ""}}, "set the chart's watchAllPods to true"})
	}
	return grants
}

func bufferGrants(spec Spec) []Grant {
	return []Grant{{spec.Namespace, []Rule{{"", "podtemplates", writeVerbs, ""}, {bufferGroup, bufferResource, writeVerbs, ""}}, "set the chart's capacityBuffers to true"}}
}

func nodePoolGrants(spec Spec) []Grant {
	return []Grant{{"", []Rule{
		{"", "nodes", "patch", ""},
		{karpenterAPI.Group, nodePools.Resource, ReadVerbs, ""},
		{karpenterAPI.Group, nodeClaims.Resource, ReadVerbs, ""},
		{karpenterAPI.Group, nodePools.Resource, "patch", spec.NodePool},
	}, "add " + spec.NodePool + " to the chart's nodePools"}}
}
