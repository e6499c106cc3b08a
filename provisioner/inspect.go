package provisioner

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/forewarm/forewarm/internal/condition"
)

// An Inspection is what a Reconciler would make of a pool's objects, read once and with no watch. It is for doctor.
type Inspection struct {
	// Backend is why the cluster cannot serve the pool's backend, if it cannot.
	Backend condition.Problem
	// Objects are those that exist under the names that the pool needs.
	Objects []Inspected
	// Borrowed is the user's object whose count the pool keeps, and MostNodes its limit. Either may be nil.
	Borrowed  *unstructured.Unstructured
	MostNodes *int
}

// Inspected is one object under a name that a pool needs.
type Inspected struct {
	*unstructured.Unstructured
	// Conflict is found if the object is not the pool's.
	Conflict condition.Problem
	// ScaledBy is who has set its replicas, unless that is Forewarm.
	ScaledBy string
}

// An inspector is a backend that not every cluster can serve. It takes out of want what cannot be looked for.
type inspector interface {
	inspect(ctx context.Context, options Options, spec Spec, want *Objects, found *Inspection) error
}

// Inspect changes nothing. With an error, it still gives all that it could read.
func Inspect(ctx context.Context, options Options, spec Spec) (found Inspection, err error) {
	want := Render(options.Owner, spec, 1)
	want.PriorityClasses = nil
	if b, inspects := spec.backend().(inspector); inspects {
		err = b.inspect(ctx, options, spec, &want, &found)
	}
	for _, object := range want.List() {
		kind := object.GetObjectKind().GroupVersionKind()
		resource, _ := meta.UnsafeGuessKindToResource(kind) // right for these four kinds
		live, readErr := options.Dynamic.Resource(resource).Namespace(spec.Namespace).Get(ctx, object.(metav1.Object).GetName(), metav1.GetOptions{})
		if readErr != nil {
			if !apierrors.IsNotFound(readErr) {
				err = cmp.Or(err, readErr)
			}
			continue
		}
		one := Inspected{Unstructured: live, ScaledBy: otherWriter(live)}
		pool, foreign := options.Owner.keeperOf(live, kind.Kind)
		if why := cmp.Or(foreign, ofOtherPool(pool, spec.Name)); why != "" {
			one.Conflict = condition.NameConflict.With(fmt.Sprintf("%s %s/%s: %s", kind.Kind, spec.Namespace, live.GetName(), why))
		}
		found.Objects = append(found.Objects, one)
	}
	return found, err
}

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
		{"batch", "jobs", "list watch create patch delete", ""},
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
		{karpenterAPI.Group, nodeClaims.Resource, "list watch delete", ""},
		{karpenterAPI.Group, nodePools.Resource, "patch", spec.NodePool},
	}, "add " + spec.NodePool + " to the chart's nodePools"}}
}
