package doctor

import "testing"

func TestAMissingNamespace(t *testing.T) {
	newFixture(t).pool("namespace: absent").finds("error namespace … kubectl create namespace absent")
}

func TestAPullSecretThatIsMissingOrOfTheWrongType(t *testing.T) {
	f := newFixture(t)
	f.pool("imagePullSecrets: [registry]").finds("error pull-secret … registry does not exist in namespace $NS")
	f.add("Secret", "registry", "stringData: {password: a}")
	f.finds("error pull-secret … of type Opaque")
}

func TestAWorkloadsPullSecretInAnotherNamespace(t *testing.T) {
	f := newFixture(t)
	f.addWorkload("Deployment", "shop", "imagePullSecrets: [{name: registry}], "+requesting("cpu: 1"))
	f.pool("namespace: " + control.Namespace(t) + ", workload: {kind: Deployment, namespace: $NS, name: shop}, images: []").
		finds("error pull-secret … set the pool's namespace to $NS")
}
