package tools

// A pkg is a set of programs that are installed together, from the first of its sources that this machine can use.
type pkg struct {
	name     string
	version  string // empty where only the distribution has a build
	programs []string

	system  []string // names or paths of a copy already on the machine that will do
	conda   []string // conda-forge packages
	debian  *deb
	release *release
	module  string // a Go command, built from source
}

const github = "https://github.com/"

var catalog = []pkg{
	{
		name: "kubernetes", version: "1.34.3",
		programs: []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"},
		conda:    []string{"kubernetes-server", "kubernetes-client"},
		release:  &kubernetesRelease,
	},
	{
		name: "kubelet", version: "1.34.3", programs: []string{"kubelet"},
		conda:   []string{"kubernetes-node"},
		release: &kubernetesRelease,
	},
	{
		name: "etcd", version: "3.4.16", programs: []string{"etcd"},
		conda: []string{"etcd"},
		release: &release{
			folder: github + "etcd-io/etcd/releases/download/v{version}",
			file:   "etcd-v{version}-linux-{arch}.tar.gz", checksums: "SHA256SUMS",
		},
	},
	{
		name: "prometheus", version: "2.34.0", programs: []string{"prometheus"},
		conda:   []string{"prometheus"},
		release: &prometheusRelease,
	},
	{
		name: "promtool", version: "2.42.0", programs: []string{"promtool"},
		system:  []string{"promtool"},
		debian:  &deb{name: "prometheus", folder: "usr/bin"},
		release: &prometheusRelease,
	},
	{
		// Debian's build reads its templates from a fixed path, so it cannot run unpacked.
		// From 0.32 the module lacks the built web pages that it embeds.
		name: "alertmanager", version: "0.31.1", programs: []string{"alertmanager"},
		system: []string{"alertmanager", "prometheus-alertmanager"},
		module: "github.com/prometheus/alertmanager/cmd/alertmanager",
	},
	{
		// Karpenter's own provider for simulated nodes. From 1.15 it needs a newer Go.
		name: "karpenter", version: "1.14.1", programs: []string{"kwok"},
		module: "sigs.k8s.io/karpenter/kwok",
	},
	{
		name: "helm", version: "4.2.0", programs: []string{"helm"},
		conda: []string{"kubernetes-helm"},
		release: &release{
			folder: "https://get.helm.sh",
			file:   "helm-v{version}-linux-{arch}.tar.gz", checksums: "helm-v{version}-linux-{arch}.tar.gz.sha256sum",
		},
	},
	{
		name: "kustomize", version: "5.8.1", programs: []string{"kustomize"},
		conda: []string{"kustomize"},
		release: &release{
			folder: github + "kubernetes-sigs/kustomize/releases/download/kustomize%2Fv{version}",
			file:   "kustomize_v{version}_linux_{arch}.tar.gz", checksums: "checksums.txt",
		},
	},
	{
		name: "golangci-lint", version: "2.12.2", programs: []string{"golangci-lint"},
		conda: []string{"golangci-lint"},
		release: &release{
			folder: github + "golangci/golangci-lint/releases/download/v{version}",
			file:   "golangci-lint-{version}-linux-{arch}.tar.gz", checksums: "golangci-lint-{version}-checksums.txt",
		},
	},
	{
		name: "chromium", programs: []string{"chromium"},
		system: []string{
			"chromium", "chromium-browser", "google-chrome", "google-chrome-stable",
			"/Applications/Chromium.app/Contents/MacOS/Chromium",
			"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
		},
		debian: &deb{name: "chromium", folder: "usr/lib/chromium", withLibraries: true},
	},
	{
		name: "containerd", programs: []string{"containerd", "containerd-shim-runc-v2"},
		debian: &deb{name: "containerd", folder: "usr/bin"},
	},
	{name: "victoria-metrics", programs: []string{"victoria-metrics"}, debian: &deb{name: "victoria-metrics", folder: "usr/bin", withLibraries: true}},
	{name: "curl", programs: []string{"curl"}, system: []string{"curl"}, debian: &deb{name: "curl", folder: "usr/bin", withLibraries: true}},
	{name: "runc", programs: []string{"runc"}, debian: &deb{name: "runc", folder: "usr/sbin", withLibraries: true}},
	{name: "iproute2", programs: []string{"ip"}, system: []string{"ip"}, debian: &deb{name: "iproute2", folder: "bin", withLibraries: true}},
	{name: "registry", programs: []string{"docker-registry"}, debian: &deb{name: "docker-registry", folder: "usr/bin"}},
	{
		name: "cni", programs: []string{"bridge", "host-local", "loopback"},
		debian: &deb{name: "containernetworking-plugins", folder: "usr/lib/cni"},
	},
}

var kubernetesRelease = release{
	folder: "https://dl.k8s.io/release/v{version}/bin/linux/{arch}",
	file:   "{program}", checksums: "{program}.sha256",
}

var prometheusRelease = release{
	folder: github + "prometheus/prometheus/releases/download/v{version}",
	file:   "prometheus-{version}.linux-{arch}.tar.gz", checksums: "sha256sums.txt",
}
