package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"text/template"
	"time"

	"github.com/forewarm/forewarm/internal/testcluster"
	"github.com/forewarm/forewarm/internal/tools"
)

const (
	daemonNamespace = "forewarm"
	jobsNamespace   = "jobs"
	groupLabel      = "node-group"
)

//go:embed forewarm.yaml.tmpl
var configTemplate string

// A stage is everything that the demo runs.
type stage struct {
	options
	cluster *testcluster.Cluster
	daemon  *testcluster.Daemon
	binary  string
	opensAt time.Time // of the warm pool's window
}

func (s *stage) close() {
	if s.daemon != nil {
		s.daemon.Kill()
	}
	if s.cluster != nil {
		s.cluster.Stop()
	}
}

func (s *stage) startCluster(ctx context.Context) (err error) {
	fmt.Println("Building forewarm.")
	if s.binary, err = testcluster.Binary(); err != nil {
		return err
	}
	fmt.Println("Starting a real etcd, API server, controller manager and scheduler on loopback.")
	fmt.Printf("Only the nodes are simulated: one joins %s after a pod needs it. In a cloud that takes minutes.\n", s.bootTime)
	if s.cluster, err = testcluster.Start(ctx, testcluster.Options{}); err != nil {
		return err
	}
	for _, name := range []string{daemonNamespace, jobsNamespace} {
		if err := s.cluster.CreateNamespace(ctx, name, nil); err != nil {
			return err
		}
	}
	for _, node := range []testcluster.Node{{Name: warmPool}, {Name: coldPool}} {
		node.Labels = map[string]string{groupLabel: node.Name}
		_, err := s.cluster.AddNodeGroup(testcluster.NodeGroup{
			Node: node, Zones: []string{"zone-a", "zone-b"}, Delay: s.bootTime, RemoveAfter: 30 * time.Second, Max: 40,
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *stage) configFile() string { return filepath.Join(s.cluster.Dir, "forewarm.yaml") }

// leadTime leaves room for the daemon's start and a node's.
func (s *stage) leadTime() time.Duration { return s.bootTime + 5*time.Second }

func (s *stage) writeConfig(now time.Time) error {
	s.opensAt = now.Add(s.leadTime()).Truncate(time.Second)
	const layout = "2006-01-02T15:04:05"
	var text strings.Builder
	err := template.Must(template.New("config").Option("missingkey=error").Parse(configTemplate)).Execute(&text, map[string]string{
		"LeadTime": s.leadTime().String(),
		"Opens":    s.opensAt.UTC().Format(layout),
		"Closes":   s.opensAt.Add(2 * time.Hour).UTC().Format(layout),
	})
	if err != nil {
		return err
	}
	return os.WriteFile(s.configFile(), []byte(text.String()), 0o600)
}

func (s *stage) startDaemon(ctx context.Context) (err error) {
	if err := s.writeConfig(time.Now()); err != nil {
		return err
	}
	s.daemon, err = testcluster.StartDaemon(testcluster.DaemonOptions{
		Config: s.configFile(), Kubeconfig: s.cluster.Kubeconfig, Listen: s.listen,
	})
	if err != nil {
		return err
	}
	if err := s.daemon.WaitReady(ctx); err != nil {
		return err
	}
	fmt.Printf("Forewarm is running at %s.\n", s.daemon.URL)
	return nil
}

func (s *stage) printTour() error {
	kubectl, err := tools.Path("kubectl")
	if err != nil {
		return err
	}
	fmt.Printf(`
See the pods and their nodes:
  %[1]s --kubeconfig %[2]s get pods -A -o wide
See the week ahead. The daemon follows any edit of this file:
  %[3]s plan --config %[4]s

`, short(kubectl), s.cluster.Kubeconfig, short(s.binary), s.configFile())
	return nil
}

// short makes a path below the working directory relative.
func short(path string) string {
	if here, err := os.Getwd(); err == nil {
		if relative, below := strings.CutPrefix(path, here+"/"); below {
			return relative
		}
	}
	return path
}
