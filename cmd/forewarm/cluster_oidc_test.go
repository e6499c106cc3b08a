package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAKubeconfigMayUseTheOIDCProvider(t *testing.T) {
	path := writeFile(t, "kubeconfig", `
current-context: c
contexts: [{name: c, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}]
users: [{name: u, user: {auth-provider: {name: oidc, config: {idp-issuer-url: "https://issuer.invalid", client-id: forewarm}}}}]
`)

	_, err := connect(path, "ops") // it makes clients, and sends nothing

	require.NoError(t, err)
}
