package doctor

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// checkNamespace reports false if the pool's namespace is known to be missing.
func (pc *poolCheck) checkNamespace(ctx context.Context) bool {
	name := pc.pool.Spec.Namespace
	_, err := pc.Client.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		pc.add(Error, "namespace", "namespace "+name+" does not exist", "create it with: kubectl create namespace "+name)
		return false
	}
	pc.unreadable("namespace", err)
	return true
}

func (pc *poolCheck) checkPullSecrets(ctx context.Context) {
	namespace := pc.pool.Spec.Namespace
	for _, ref := range pc.pool.Spec.ImagePullSecrets {
		secret, err := pc.Client.CoreV1().Secrets(namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		switch {
		case apierrors.IsNotFound(err):
			fix := "create it there, or set the pool's namespace to the one that has it; Secrets are never copied"
			if pc.followed != nil && pc.followed.Namespace != namespace {
				fix = "set the pool's namespace to " + pc.followed.Namespace + ", beside the workload, or create the Secret in " + namespace
			}
			pc.add(Error, "pull-secret", fmt.Sprintf("pull secret %s does not exist in namespace %s", ref.Name, namespace), fix)
		case pc.unreadable("pull-secret", err):
		case secret.Type != corev1.SecretTypeDockerConfigJson && secret.Type != corev1.SecretTypeDockercfg:
			pc.add(Error, "pull-secret", fmt.Sprintf("Secret %s/%s is of type %s, not a registry credential", namespace, ref.Name, secret.Type),
				"make it anew with: kubectl create secret docker-registry")
		}
	}
}
