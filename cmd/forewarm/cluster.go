package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for a kubeconfig with auth-provider: oidc
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/forewarm/forewarm/internal/daemon"
)

var errNoCluster = errors.New("no cluster was found: pass --kubeconfig, or set KUBECONFIG")

// cluster has nil clients in a dry run that found none.
type cluster struct {
	client    kubernetes.Interface
	dynamic   dynamic.Interface
	namespace string
	// context is the kubeconfig's current one, and settings are what it says.
	context  string
	settings *rest.Config
}

// connect makes clients, and sends nothing. An empty namespace is the pod's own, or else the kubeconfig's.
func connect(kubeconfig, namespace string) (cluster, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath, rules.MigrationRules = kubeconfig, nil
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	settings, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return cluster{}, errNoCluster
	}
	if err == nil && namespace == "" {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return cluster{}, fmt.Errorf("read the kubeconfig: %w", err)
	}

	// The burst lets 1,000 pools change at one instant, each with its record and its Event.
	settings.QPS, settings.Burst, settings.UserAgent = 300, 3000, "forewarm/"+releaseName()
	written, _ := loader.RawConfig() // it has just been read
	found := cluster{namespace: namespace, context: cmp.Or(written.CurrentContext, "of this pod"), settings: settings}
	if found.dynamic, err = dynamic.NewForConfig(settings); err != nil {
		return cluster{}, fmt.Errorf("use the kubeconfig: %w", err)
	}
	settings.ContentType = runtime.ContentTypeProtobuf
	if found.client, err = kubernetes.NewForConfig(settings); err != nil {
		return cluster{}, fmt.Errorf("use the kubeconfig: %w", err)
	}
	return found, nil
}

// connectForRun lets a dry run go on without a cluster, unless one was asked for by name.
func connectForRun(ctx context.Context, kubeconfig string, options daemon.Options) (cluster, error) {
	found, err := connect(kubeconfig, options.Namespace)
	if !options.DryRun || kubeconfig != "" {
		if errors.Is(err, errNoCluster) && !options.DryRun {
			err = fmt.Errorf("%w; --dry-run needs none", err)
		}
		return found, err
	}
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		err = found.client.Discovery().RESTClient().Get().AbsPath("/version").Do(ctx).Error()
	}
	if err != nil {
		options.Log.Warn("running with no cluster", "because", err)
		return cluster{namespace: cmp.Or(options.Namespace, found.namespace, "default")}, nil
	}
	return found, nil
}
