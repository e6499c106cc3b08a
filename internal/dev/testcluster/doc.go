// Package testcluster runs a real Kubernetes control plane on loopback, for tests and the demo. etcd, the API
// server, the controller manager and the scheduler are the real programs; only the nodes are simulated.
//
// Share one cluster in a package, and give each test a namespace:
//
//	var cluster *testcluster.Cluster
//
//	func TestMain(m *testing.M) { testcluster.Main(m, &cluster, testcluster.Options{}) }
//
//	func TestSomething(t *testing.T) {
//		namespace := cluster.Namespace(t)
//		own := map[string]string{"test": namespace} // select it, so that parallel tests keep to their own nodes
//		cluster.Node(t, testcluster.Node{CPU: "4", Memory: "8Gi", Labels: own})
//		group := cluster.NodeGroup(t, testcluster.NodeGroup{Node: testcluster.Node{Labels: own}, Delay: time.Second})
//		daemon := testcluster.Forewarm(t, testcluster.DaemonOptions{Config: file, Kubeconfig: cluster.Kubeconfig})
//		...
//	}
//
// With [Options.Karpenter], the real Karpenter buys the nodes: use cluster.NodePool in place of cluster.NodeGroup.
//
// Functions that take a testing.TB fail the test and clean up after it. Each has a twin that takes a context and
// returns an error. `make tools` installs the programs; [Program] finds any of them, such as promtool,
// alertmanager, helm, kustomize or chromium.
package testcluster
