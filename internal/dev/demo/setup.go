package main

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"text/template"
	"time"

	"k8s.io/utils/ptr"

	"github.com/forewarm/forewarm/internal/dev/testcluster"
	"github.com/forewarm/forewarm/internal/server/api"
)

const (
	daemonNamespace = "forewarm"
	appsNamespace   = "apps"
	groupLabel      = "node-group"

	jobImage     = "registry.example.org/job:1"
	missingImage = "registry.example.org/fixtures:deleted"
)

//go:embed forewarm.yaml.tmpl
var configTemplate string

// A setup is everything that the demo runs.
type setup struct {
	options
	cluster    *testcluster.Cluster
	prometheus *testcluster.Prometheus
	daemon     *testcluster.Daemon
	api        *api.Client
	token      string
	binary     string

	demand  demand
	opensAt time.Time // of the warm pool's window
}

func (s *setup) close() {
	if s.daemon != nil {
		s.daemon.Kill()
	}
	if s.prometheus != nil {
		s.prometheus.Close()
	}
	if s.cluster != nil {
		s.cluster.Stop()
	}
}

func (s *setup) pullTime() time.Duration { return (s.bootTime / 3).Round(time.Second) }

// leadTime leaves room for the daemon's start, a node's and an image's pull.
func (s *setup) leadTime() time.Duration { return s.bootTime + s.pullTime() + 5*time.Second }

func (s *setup) startCluster(ctx context.Context) (err error) {
	fmt.Println("Building forewarm.")
	if s.binary, err = testcluster.Binary(); err != nil {
		return err
	}
	fmt.Println("Starting a real etcd, API server, controller manager and scheduler on loopback.")
	if s.karpenter {
		fmt.Println("The real Karpenter buys the nodes.")
	}
	fmt.Printf("Only the nodes are simulated: one boots in %s and pulls an image in %s. In a cloud that takes minutes.\n",
		s.bootTime, s.pullTime())
	if s.cluster, err = testcluster.Start(ctx, s.clusterOptions()); err != nil {
		return err
	}
	s.cluster.SetImage(jobImage, testcluster.Image{PullTime: s.pullTime()})
	s.cluster.SetImage(missingImage, testcluster.Image{Failure: missingImage + ": not found"})
	return errors.Join(
		s.cluster.CreateNamespace(ctx, daemonNamespace, nil), s.cluster.CreateNamespace(ctx, appsNamespace, nil), s.addNodeGroups(ctx))
}

func (s *setup) configFile() string { return filepath.Join(s.cluster.Dir, "forewarm.yaml") }
func (s *setup) tokenFile() string  { return filepath.Join(s.cluster.Dir, "token") }

func (s *setup) writeConfig(now time.Time, budget float64) error {
	s.opensAt = now.Add(s.leadTime()).Truncate(time.Second)
	s.token = rand.Text()
	var text strings.Builder
	err := template.Must(template.New("config").Option("missingkey=error").Parse(configTemplate)).Execute(&text, map[string]string{
		"Prometheus": s.prometheus.URL, "RequestsPerNode": strconv.Itoa(requestsPerNode),
		"Timezone": demoZone, "Budget": fmt.Sprint(budget),
		"JobImage": jobImage, "MissingImage": missingImage,
		"LeadTime": s.leadTime().String(), "WarmNodes": strconv.Itoa(warmNodes),
		"Opens": s.opensAt.Format(time.RFC3339), "Closes": s.opensAt.Add(2 * time.Hour).Format(time.RFC3339),
	})
	return errors.Join(err,
		os.WriteFile(s.configFile(), []byte(text.String()), 0o600), os.WriteFile(s.tokenFile(), []byte(s.token), 0o600))
}

func (s *setup) startDaemon(ctx context.Context) (err error) {
	budget, err := s.storeHistory(ctx, time.Now())
	if err != nil {
		return err
	}
	if err := s.writeConfig(time.Now(), budget); err != nil {
		return err
	}
	s.daemon, err = testcluster.StartDaemon(testcluster.DaemonOptions{
		Config: s.configFile(), Kubeconfig: s.cluster.Kubeconfig, Listen: s.listen, Args: []string{"--image=forewarm:demo"},
	})
	if err != nil {
		return err
	}
	if err := s.daemon.WaitReady(ctx); err != nil {
		return err
	}
	if s.api, err = api.NewClient(api.ClientOptions{Server: s.daemon.URL, Token: s.token}); err != nil {
		return err
	}
	fmt.Printf("Forewarm is running. Its dashboard is at %s/\n", s.daemon.URL)
	_, err = s.api.PutHold(ctx, "inference", api.HoldRequest{ID: "model-launch", NodeCount: ptr.To(2), TTL: "3h", Reason: "Launch of the new model"})
	return err
}

// say prints a line of the story with its time.
func say(format string, args ...any) {
	fmt.Println(time.Now().Format(time.TimeOnly) + "  " + fmt.Sprintf(format, args...))
}
