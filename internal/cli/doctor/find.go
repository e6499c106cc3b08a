package doctor

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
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
