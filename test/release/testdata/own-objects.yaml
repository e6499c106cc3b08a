# The values that every-value.yaml cannot also set, or whose effect it would hide.
existingConfigMap: {name: released-config, key: released-key.yaml}
poolNamespaces: ["*"]
workloadNamespaces: ["*"]
fillNode: true
warmPools: {enabled: true, installCRD: false}
image: {digest: "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"}
serviceAccount: {create: false, name: released-account}
podDisruptionBudget: {enabled: false}
