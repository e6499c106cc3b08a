package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/provisioner"
)

// checkLeftovers finds the daemon's objects in namespaces that it no longer watches. It cannot see them itself.
func (c *inventory) checkLeftovers(r *report) {
	deployments, err := c.deployments()
	if r.unreadable("leftovers", err) {
		return
	}
	var watched []string
	var objects []metav1.ObjectMeta
	for _, deployment := range deployments {
		objects = append(objects, deployment.ObjectMeta)
		if args := deployment.Spec.Template.Spec.Containers[0].Args; deployment.Namespace == c.Namespace && instanceOf(args) == c.Instance {
			for _, list := range flagValues(args, "--pool-namespaces") {
				watched = append(watched, strings.Split(list, ",")...)
			}
		}
	}
	if len(watched) == 0 {
		return // the daemon watches every namespace, or runs outside the cluster
	}
	daemonSets, err := c.daemonSets()
	r.unreadable("leftovers", err)
	for _, daemonSet := range daemonSets {
		objects = append(objects, daemonSet.ObjectMeta)
	}

	left := map[string][]string{}
	for _, o := range objects {
		ours := o.Labels[provisioner.LabelInstance] == c.Instance && o.Annotations[provisioner.AnnotationHome] == c.Namespace
		if ours && o.Namespace != c.Namespace && !slices.Contains(watched, o.Namespace) {
			left[o.Namespace] = append(left[o.Namespace], o.Name)
		}
	}
	for _, namespace := range slices.Sorted(maps.Keys(left)) {
		r.add(Warning, "leftovers",
			fmt.Sprintf("the daemon no longer watches namespace %s, where it left %s; no budget or report counts the nodes that they keep", namespace, listNames(left[namespace])),
			fmt.Sprintf("add %s to the chart's poolNamespaces again, or run: kubectl -n %[1]s delete deployments,daemonsets -l %s=%s", namespace, provisioner.LabelInstance, c.Instance))
	}
}
