package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/daemon"
)

func TestRunSaysWhyItCannotStart(t *testing.T) {
	t.Setenv("KUBECONFIG", os.DevNull)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	const run = "run --config ../../examples/weekdays.yaml "
	for call, c := range map[string]struct {
		status int
		want   string
	}{
		"run":                            {exitWrongCall, `"config" not set`},
		"run --config missing.yaml":      {exitFailure, "missing.yaml"},
		run:                              {exitFailure, "no cluster was found: pass --kubeconfig, or set KUBECONFIG; --dry-run needs none"},
		run + "--kubeconfig missing":     {exitFailure, "read the kubeconfig"},
		run + "--instance My_Own":        {exitWrongCall, `--instance "My_Own"`},
		run + "--pool-namespaces a,B":    {exitWrongCall, `--pool-namespaces "B"`},
		run + "--owner role/x":           {exitWrongCall, "write clusterrole/NAME"},
		run + "--listen 8080":            {exitWrongCall, "write host:port"},
		run + "--tls-cert-file cert.pem": {exitWrongCall, "go together"},
	} {
		got := forewarm(t, strings.Fields(call)...)
		assert.Equal(t, c.status, got.status, call)
		assert.Contains(t, got.stderr, c.want)
	}
}

func TestRunRefusesANamespaceWithASpace(t *testing.T) {
	for _, namespace := range []string{"ops ", "a b", " "} {
		got := forewarm(t, "run", "--config", "../../examples/weekdays.yaml", "--namespace", namespace)
		assert.Contains(t, got.stderr, fmt.Sprintf("--namespace %q", namespace))
	}
}

func TestAFlagBeatsTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	layered := func(args ...string) daemon.Options {
		flags := pflag.NewFlagSet("run", pflag.ContinueOnError)
		settings := addRunFlags(flags)
		require.NoError(t, flags.Parse(args))
		require.NoError(t, flagsFromEnvironment(flags))
		require.NoError(t, settings.complete(&config.File{Namespace: "file"}))
		return settings.daemon
	}
	assert.Equal(t, "file", layered().Namespace)
	assert.Equal(t, "forewarm", layered().Instance)
	t.Setenv("FOREWARM_NAMESPACE", "environment")
	t.Setenv("FOREWARM_POOL_NAMESPACES", "a,b")
	assert.Equal(t, "environment", layered().Namespace)
	assert.Equal(t, []string{"a", "b"}, layered().PoolNamespaces)
	assert.Equal(t, "flag", layered("--namespace", "flag").Namespace)
}

func TestTheManualHasEveryFlagOfRun(t *testing.T) {
	manual, err := os.ReadFile(filepath.Join("..", "..", "docs", "operations.md"))
	require.NoError(t, err)
	newRunCommand().Flags().VisitAll(func(flag *pflag.Flag) {
		assert.True(t, strings.Contains(string(manual), "`--"+flag.Name+"`"), flag.Name)
	})
}
