package main

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/knadh/koanf/providers/posflag"
	"github.com/knadh/koanf/v2"
	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/forewarm/forewarm/config"
)

// runSettings are the flags of `run`, after layering.
type runSettings struct {
	Config         string   `koanf:"config"`
	Kubeconfig     string   `koanf:"kubeconfig"`
	Listen         string   `koanf:"listen"`
	DryRun         bool     `koanf:"dry-run"`
	Instance       string   `koanf:"instance"`
	Namespace      string   `koanf:"namespace"`
	PoolNamespaces []string `koanf:"pool-namespaces"`
	Owner          string   `koanf:"owner"`
	Image          string   `koanf:"image"`
	TLSCertFile    string   `koanf:"tls-cert-file"`
	TLSKeyFile     string   `koanf:"tls-key-file"`
}

func (s runSettings) check() error {
	var problems []error
	checkNames := func(flag string, names ...string) {
		for _, name := range names {
			if len(validation.IsDNS1123Label(name)) > 0 {
				problems = append(problems, fmt.Errorf("--%s %q: write up to 63 lower-case letters, digits and hyphens", flag, name))
			}
		}
	}
	checkNames("instance", s.Instance)
	if s.Namespace != "" {
		checkNames("namespace", s.Namespace)
	}
	checkNames("pool-namespaces", s.PoolNamespaces...)
	if s.Owner != "" && s.ownerClusterRole() == "" {
		problems = append(problems, fmt.Errorf("--owner %q: write clusterrole/NAME", s.Owner))
	}
	if (s.TLSCertFile == "") != (s.TLSKeyFile == "") {
		problems = append(problems, errors.New("--tls-cert-file and --tls-key-file go together"))
	}
	if _, _, err := net.SplitHostPort(s.Listen); err != nil {
		problems = append(problems, fmt.Errorf("--listen %q: write host:port, or :port for every interface", s.Listen))
	}
	return errors.Join(problems...)
}

func (s runSettings) ownerClusterRole() string {
	if kind, name, _ := strings.Cut(s.Owner, "/"); strings.EqualFold(kind, "clusterrole") {
		return name
	}
	return ""
}

// layerRunSettings puts the file over the flags' defaults, and the environment and the command line over the file.
func layerRunSettings(flags *pflag.FlagSet, file *config.File) (settings runSettings, err error) {
	layers := koanf.New(".")
	if file.Namespace != "" {
		err = layers.Set("namespace", file.Namespace)
	}
	if err = errors.Join(err, layers.Load(posflag.Provider(flags, ".", layers), nil), layers.Unmarshal("", &settings)); err != nil {
		return settings, fmt.Errorf("combine the settings: %w", err)
	}
	return settings, nil
}
