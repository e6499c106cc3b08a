package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/provisioner"
)

// daemonSelector matches the Deployment and the pods of the chart and of the plain manifests.
const daemonSelector = "app.kubernetes.io/name=forewarm"

// Daemon names an installation.
type Daemon struct{ Namespace, Instance string }

// Find completes what is known of an installation from the cluster's Deployments. It returns known as it is,
// unless exactly one installation agrees with it.
func Find(ctx context.Context, client kubernetes.Interface, known Daemon) Daemon {
	list, err := client.AppsV1().Deployments(known.Namespace).List(ctx, metav1.ListOptions{LabelSelector: daemonSelector})
	if err != nil {
		return known // the checks say what the caller may not read
	}
	var found []Daemon
	for _, deployment := range list.Items {
		if instance := instanceOf(deployment.Spec.Template.Spec.Containers[0].Args); instance != "" && (known.Instance == "" || known.Instance == instance) {
			found = append(found, Daemon{deployment.Namespace, instance})
		}
	}
	if len(found) != 1 {
		return known
	}
	return found[0]
}

// instanceOf takes the last value, as the daemon does: the chart's extraArgs may override its own.
func instanceOf(args []string) string {
	if values := flagValues(args, "--instance"); len(values) > 0 {
		return values[len(values)-1]
	}
	return ""
}

func flagValues(args []string, flag string) (values []string) {
	for i, arg := range args {
		if value, is := strings.CutPrefix(arg, flag+"="); is {
			values = append(values, value)
		} else if i > 0 && args[i-1] == flag {
			values = append(values, arg)
		}
	}
	return values
}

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
