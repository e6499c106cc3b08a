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

// grants lists what the daemon needs for the pools. A test keeps it equal to the chart.
func (o Options) grants() []provisioner.Grant {
	const install = "install with the chart or the manifests in deploy/"
	grants := []provisioner.Grant{
		{Fix: install, Rules: []provisioner.Rule{
			{Resource: "nodes", Verbs: provisioner.ReadVerbs},
			{Group: "scheduling.k8s.io", Resource: "priorityclasses", Verbs: "list watch create"},
			{Group: "authentication.k8s.io", Resource: "tokenreviews", Verbs: "create"},
			{Group: "authorization.k8s.io", Resource: "subjectaccessreviews", Verbs: "create"},
		}},
		{Namespace: o.Namespace, Fix: install + ", and pass doctor its --namespace and --instance", Rules: []provisioner.Rule{
			{Resource: "configmaps", Verbs: "get list watch create update delete"},
			{Group: "coordination.k8s.io", Resource: "leases", Verbs: "create"},
			{Group: "coordination.k8s.io", Resource: "leases", Verbs: "get update", Name: o.Instance},
		}},
		{Namespace: o.Namespace, Fix: install, Rules: provisioner.Spec{}.Grants()[0].Rules},
	}
	if o.File.ServesWarmPools() {
		grants = append(grants, provisioner.Grant{Fix: enableWarmPools, Rules: []provisioner.Rule{
			{Group: "forewarm.io", Resource: "warmpools", Verbs: provisioner.ReadVerbs},
			{Group: "forewarm.io", Resource: "warmpools/status", Verbs: "patch"},
		}})
	}
	for _, pool := range o.Pools {
		grants = append(grants, poolGrants(pool)...)
	}
	return grants
}

func poolGrants(pool config.Pool) []provisioner.Grant {
	grants := pool.Spec.Grants()
	read := func(namespace, group, resource, fix string) {
		grants = append(grants, provisioner.Grant{Namespace: namespace, Fix: fix, Rules: []provisioner.Rule{{Group: group, Resource: resource, Verbs: provisioner.ReadVerbs}}})
	}
	if pool.Workload != nil {
		ref := workload.Ref(pool)
		read(ref.Namespace, workload.Group(ref.Kind), workload.Resource(ref.Kind), "add "+ref.Namespace+" to the chart's workloadNamespaces")
	}
	if demand.CountsPods(pool) || pool.LearnsShape() || pool.Workload != nil && pool.Workload.Kind == workload.KindCronJob {
		for _, namespace := range podNamespaces(pool) {
			read(namespace, "", "pods", podsFix(namespace))
		}
	}
	return grants
}

func podsFix(namespace string) string {
	if namespace == "" {
		return "set the chart's watchAllPods to true, or give the pool podNamespaces"
	}
	return "set the chart's watchAllPods to true, or add " + namespace + " to its workloadNamespaces"
}

// podNamespaces also takes a pool whose workload has not been read.
func podNamespaces(pool config.Pool) []string {
	if len(pool.PodNamespaces) == 0 && pool.Workload != nil {
		return []string{workload.Ref(pool).Namespace}
	}
	return pool.SelectedNamespaces()
}

// checkRights gives one finding for each grant, and asks about each right once.
func (c *inventory) checkRights(ctx context.Context, r *report) {
	who, hint := "you", "; to check the daemon's rights and not your own, pass --service-account"
	if c.Account != nil {
		who, hint = "ServiceAccount "+c.Account.String(), ""
		if _, err := c.Client.CoreV1().ServiceAccounts(c.Account.Namespace).Get(ctx, c.Account.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
			r.add(Error, "rights", who+" does not exist", "install Forewarm first, or correct --service-account")
			return
		}
	}
	asked := map[authorizationv1.ResourceAttributes]bool{}
	for _, g := range c.grants() {
		var missing []string
		for _, rule := range g.Rules {
			verbs, err := c.deniedVerbs(ctx, g.Namespace, rule, asked)
			if r.unreadable("rights", err) {
				return
			}
			if len(verbs) > 0 {
				missing = append(missing, strings.TrimSpace(strings.Join(verbs, ", ")+" "+rule.Resource+" "+rule.Name))
			}
		}
		if len(missing) > 0 {
			where := "across the cluster"
			if g.Namespace != "" {
				where = "in namespace " + g.Namespace
			}
			r.add(Error, "rights", fmt.Sprintf("%s, %s may not: %s", where, who, strings.Join(missing, "; ")), g.Fix+hint)
		}
	}
}

func (c *inventory) deniedVerbs(ctx context.Context, namespace string, rule provisioner.Rule, asked map[authorizationv1.ResourceAttributes]bool) ([]string, error) {
	verbs := strings.Fields(rule.Verbs)
	denied := make([]string, len(verbs))
	var group errgroup.Group
	for i, verb := range verbs {
		right := authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Group: rule.Group, Name: rule.Name}
		right.Resource, right.Subresource, _ = strings.Cut(rule.Resource, "/")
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
