package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/cluster/workload"
	"github.com/forewarm/forewarm/internal/demand"
	"github.com/forewarm/forewarm/provisioner"
)

const (
	readVerbs  = "list watch"
	writeVerbs = "list watch create update patch delete"
)

// rule is some verbs on one resource.
type rule struct {
	group, resource, verbs string
	// name limits the rule to one object.
	name string
}

// grant is the rules that one role of the chart gives in a namespace, or in all if that is empty.
type grant struct {
	namespace string
	rules     []rule
	// fix says how to get them from the chart.
	fix string
}

// grants lists what the daemon needs for the pools. A test keeps it equal to the chart.
func (o Options) grants() []grant {
	const install = "install with the chart or the manifests in deploy/"
	grants := []grant{
		{"", []rule{
			{"", "nodes", readVerbs, ""},
			{"scheduling.k8s.io", "priorityclasses", "list watch create", ""},
			{"authentication.k8s.io", "tokenreviews", "create", ""},
			{"authorization.k8s.io", "subjectaccessreviews", "create", ""},
		}, install},
		{o.Namespace, []rule{
			{"", "configmaps", "get list watch create update delete", ""},
			{"coordination.k8s.io", "leases", "create", ""},
			{"coordination.k8s.io", "leases", "get update", o.Instance},
		}, install + ", and pass doctor its --namespace and --instance"},
		{o.Namespace, poolRules, install},
	}
	if o.ServesWarmPools {
		grants = append(grants, warmPoolGrant)
	}
	for _, pool := range o.Pools {
		grants = append(grants, poolGrants(pool)...)
	}
	return grants
}

var poolRules = []rule{
	{"apps", "deployments", writeVerbs, ""},
	{"apps", "daemonsets", writeVerbs, ""},
	{"", "pods", "list watch create patch delete", ""},
	{"", "events", "list watch create", ""},
}

func poolGrants(pool config.Pool) []grant {
	namespace, readPods := pool.Spec.Namespace, []rule{{"", "pods", readVerbs, ""}}
	grants := []grant{{namespace, poolRules, "add " + namespace + " to the chart's poolNamespaces"}}
	if pool.Spec.Backend == provisioner.BackendCapacityBuffer {
		const fix = "set the chart's capacityBuffers to true"
		grants = append(grants, grant{"", readPods, fix},
			grant{namespace, []rule{{"", "podtemplates", writeVerbs, ""}, {bufferGroup, "capacitybuffers", writeVerbs, ""}}, fix})
	}
	if pool.Spec.FillNode {
		grants = append(grants, grant{"", readPods, "set the chart's fillNode to true"})
	}
	if name := pool.Spec.NodePool; name != "" {
		grants = append(grants, grant{"", nodePoolRules(name), "add " + name + " to the chart's nodePools"})
	}
	if pool.Workload != nil {
		ref := workload.Ref(pool)
		grants = append(grants, grant{ref.Namespace, []rule{{"apps", workload.Resource(ref.Kind), readVerbs, ""}}, workloadNamespacesFix(ref.Namespace)})
	}
	if demand.CountsPods(pool) {
		for _, namespace := range podNamespaces(pool) {
			grants = append(grants, grant{namespace, readPods, workloadNamespacesFix(namespace)})
		}
	}
	return grants
}

func workloadNamespacesFix(namespace string) string {
	if namespace == "" {
		return `give the pool podNamespaces, or set the chart's workloadNamespaces to ["*"]`
	}
	return "add " + namespace + " to the chart's workloadNamespaces"
}

// podNamespaces gives "" for all.
func podNamespaces(pool config.Pool) []string {
	switch {
	case len(pool.PodNamespaces) > 0:
		return pool.PodNamespaces
	case pool.Workload != nil:
		return []string{workload.Ref(pool).Namespace}
	}
	return []string{""}
}

// checkRights gives one finding for each grant, and asks about each right once.
func (c *inventory) checkRights(ctx context.Context, r *report) {
	who := "you"
	if c.Account != nil {
		who = "ServiceAccount " + c.Account.String()
		if _, err := c.Client.CoreV1().ServiceAccounts(c.Account.Namespace).Get(ctx, c.Account.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			r.add(Error, "rights", who+" does not exist", "install Forewarm first, or correct --service-account")
			return
		}
	}
	asked := map[authorizationv1.ResourceAttributes]bool{}
	for _, g := range c.grants() {
		var missing []string
		for _, rule := range g.rules {
			verbs, err := c.deniedVerbs(ctx, g.namespace, rule, asked)
			if r.unreadable("rights", err) {
				return
			}
			if len(verbs) > 0 {
				missing = append(missing, strings.TrimSpace(strings.Join(verbs, ", ")+" "+rule.resource+" "+rule.name))
			}
		}
		if len(missing) > 0 {
			where := "across the cluster"
			if g.namespace != "" {
				where = "in namespace " + g.namespace
			}
			r.add(Error, "rights", fmt.Sprintf("%s, %s may not: %s", where, who, strings.Join(missing, "; ")), g.fix+c.callerHint())
		}
	}
}

func (c *inventory) callerHint() string {
	if c.Account != nil {
		return ""
	}
	return "; to check the daemon's rights and not your own, pass --service-account"
}

func (c *inventory) deniedVerbs(ctx context.Context, namespace string, rule rule, asked map[authorizationv1.ResourceAttributes]bool) ([]string, error) {
	verbs := strings.Fields(rule.verbs)
	denied := make([]string, len(verbs))
	var group errgroup.Group
	for i, verb := range verbs {
		right := authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: rule.group, Name: rule.name}
		right.Resource, right.Subresource, _ = strings.Cut(rule.resource, "/")
		if asked[right] {
			continue
		}
		asked[right] = true
		group.Go(func() error {
			allowed, err := c.allowed(ctx, right)
			if !allowed {
				denied[i] = verb
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(denied, func(verb string) bool { return verb == "" }), err
}

func (c *inventory) allowed(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	reviews := c.Client.AuthorizationV1()
	if c.Account == nil {
		review, err := reviews.SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right},
		}, metav1.CreateOptions{})
		return err == nil && review.Status.Allowed, err
	}
	review, err := reviews.SubjectAccessReviews().Create(ctx, &authorizationv1.SubjectAccessReview{
		Spec: authorizationv1.SubjectAccessReviewSpec{
			ResourceAttributes: &right,
			User:               "system:serviceaccount:" + c.Account.Namespace + ":" + c.Account.Name,
			Groups:             []string{"system:serviceaccounts", "system:serviceaccounts:" + c.Account.Namespace, "system:authenticated"},
		},
	}, metav1.CreateOptions{})
	return err == nil && review.Status.Allowed, err
}
