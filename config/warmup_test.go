package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/forewarm/forewarm/provisioner"
)

func specWith(t *testing.T, fields, override string) provisioner.Spec {
	t.Helper()
	file, err := Parse("f.yaml", []byte("pools: [{name: llm, hardwareProfile: {cpu: 1}, "+fields+"}]"))
	require.NoError(t, err)
	return resolve(t, file, "llm", override).Spec
}

func TestAStepReadsAsKubernetesReadsAContainer(t *testing.T) {
	const container = `name: weights, image: "fetch:1", command: [sh, -c, " fetch a,b "], args: [""], workingDir: /models,
		env: [{name: A, value: "1.10"}, {name: TOKEN, valueFrom: {secretKeyRef: {name: hub, key: token, optional: true}}}],
		envFrom: [{configMapRef: {name: proxy}}], resources: {limits: {memory: 1Gi}}, ports: [{containerPort: 80}],
		securityContext: {runAsUser: 0, capabilities: {add: [CHOWN]}}, volumeMounts: [{name: models, mountPath: /models}]`
	const volumes = `[{name: models, hostPath: {path: /mnt/models, type: DirectoryOrCreate}},
		{name: keys, secret: {secretName: keys, defaultMode: 0440}}, {name: scratch, emptyDir: {sizeLimit: 1Gi}},
		{name: fast, csi: {driver: example.org, volumeAttributes: {bucket: models}}}]`
	want := provisioner.Warmup{Steps: []provisioner.WarmupStep{{Timeout: 30 * time.Minute}}}
	require.NoError(t, yaml.UnmarshalStrict([]byte("{"+container+"}"), &want.Steps[0].Container))
	require.NoError(t, yaml.UnmarshalStrict([]byte(volumes), &want.Volumes))

	assert.Equal(t, want, specWith(t, "warmup: {volumes: "+volumes+", steps: [{timeout: 30m, "+container+"}]}", "").Warmup)
}

func TestNullDropsASecurityDefault(t *testing.T) {
	want := provisioner.PodSecurity{Context: corev1.PodSecurityContext{FSGroup: new(int64(7))}, Dropped: []string{"runAsUser"}}
	assert.Equal(t, want, specWith(t, "podSecurityContext: {runAsUser: null, fsGroup: 7}", "").PodSecurity)
	assert.Equal(t, want, specWith(t, "podSecurityContext: {fsGroup: 7}", `{"podSecurityContext": {"runAsUser": "none"}}`).PodSecurity)
}

func TestEmptyPodSettingsMeanWhatTheyDoInAPod(t *testing.T) {
	spec := specWith(t, `schedulerName: "", topologySpreadConstraints: []`, "")
	assert.Empty(t, spec.SchedulerName)
	assert.Equal(t, []corev1.TopologySpreadConstraint{}, spec.TopologySpreadConstraints)
	assert.Nil(t, specWith(t, "nodeCount: 1", "").TopologySpreadConstraints)
}

func TestMistakesInStepsAndPodSettingsAreNamed(t *testing.T) {
	step := func(fields string) string { return "warmup: {steps: [{name: a, image: b, " + fields + "}]}" }
	for fields, want := range map[string]string{
		step("comand: [a]"):                                                             "steps[0].comand: unknown field",
		step("command: fetch llama"):                                                    "would be taken as a program's name",
		step("timeout: 30"):                                                             "steps[0].timeout",
		step("env: {A: b}"):                                                             "env.A: unknown field",
		step("livenessProbe: {httpGet: {port: 80}}"):                                    "does not apply to a step",
		step("volumeMounts: [{name: m, mountPath: /m}]"):                                `"m" is not under warmup.volumes`,
		step("resources: {requests: {cpu: 2}, limits: {cpu: 1}}"):                       "requests.cpu: is above its limit",
		step("") + ", disableDaemonSetImageCache: true":                                 "carry the ready label",
		step("") + ", nodeSelector: {kubernetes.io/os: windows}":                        "run a Linux program",
		"images: [a], nodeSelector: {kubernetes.io/os: windows}":                        "images: cannot go with a pool of Windows nodes",
		"warmup: {steps: [{name: a}]}":                                                  "steps[0].image: is missing",
		"warmup: {steps: [{name: install-idle, image: b}]}":                             "a name that Forewarm uses",
		"warmup: {steps: [{name: a, image: b}, {name: a, image: b}]}":                   "is also the name",
		"warmup: {volumes: [{name: m, hostPath: {path: models}}], steps: []}":           "is not an absolute path",
		"warmup: {volumes: [{name: m, emptyDir: {sizeLimit: 1e999999999}}], steps: []}": "is not a quantity",
		"podSecurityContext: {runAsUser: nobody}":                                       "is not a whole number",
		"podSecurityContext: {runAsUsr: null}":                                          "did you mean runAsUser?",
		"topologySpreadConstraints: [{maxSkew: 1, topologyKey: a}]":                     "whenUnsatisfiable: is missing",
		"imageCache: {resources: {cpu: 10m}}":                                           "resources.cpu: unknown field",
	} {
		_, err := Parse("f.yaml", []byte("pools: [{name: llm, hardwareProfile: {cpu: 1}, "+fields+"}]"))
		assert.ErrorContains(t, err, want, fields)
	}
}
