package store

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/provisioner"
)

// Load reads an installation's records once, for a command that does not watch. On an error the store is empty.
func Load(ctx context.Context, client kubernetes.Interface, namespace, instance string) (*Store, error) {
	s := New(Options{Namespace: namespace, Instance: instance, ReadOnly: true, Changed: func(string) {}})
	records, err := client.CoreV1().ConfigMaps(namespace).List(ctx, metav1.ListOptions{LabelSelector: provisioner.LabelInstance + "=" + instance})
	if err != nil {
		return s, fmt.Errorf("read the stored overrides: %w", err)
	}
	for i := range records.Items {
		s.onWatch(&records.Items[i], true)
	}
	return s, nil
}
