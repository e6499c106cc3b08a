package doctor

import "testing"

func TestObjectsInANamespaceThatTheDaemonNoLongerWatches(t *testing.T) {
	for name, test := range map[string]struct {
		flag     string
		leftOver bool
	}{
		"dropped":           {"--pool-namespaces=$(POD_NAMESPACE),other", true},
		"still listed":      {"--pool-namespaces=$(POD_NAMESPACE),", false},
		"every one watched": {"--log-level=", false},
	} {
		t.Run(name, func(t *testing.T) {
			home, team := newFixture(t), newFixture(t)
			team.options.Namespace = home.namespace
			team.pool("").deploy(1)
			home.addWorkload("Deployment", "forewarm", "containers: [{name: main, image: forewarm, args: [run, --instance=forewarm, '"+test.flag+team.namespace+"']}]")
			if !test.leftOver {
				home.finds()
				return
			}
			home.finds("warning leftovers … namespace " + team.namespace + ", where it left c3pp-p; … delete deployments,daemonsets -l forewarm.io/instance=forewarm")
			home.options.Instance = "another"
			home.finds()
		})
	}
}
