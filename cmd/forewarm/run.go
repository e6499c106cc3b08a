package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/klog/v2"

	"github.com/forewarm/forewarm/config"
	"github.com/forewarm/forewarm/internal/daemon"
	"github.com/forewarm/forewarm/internal/server"
	"github.com/forewarm/forewarm/internal/server/metrics"
)

// runSettings are the flags of `run`.
type runSettings struct {
	daemon                                       daemon.Options
	kubeconfig, listen, owner, certFile, keyFile string
}

func addRunFlags(flags *pflag.FlagSet) *runSettings {
	s := &runSettings{}
	flags.StringVar(&s.kubeconfig, "kubeconfig", "", "the kubeconfig `file` (default: $KUBECONFIG, ~/.kube/config, or the pod's own account)")
	flags.StringVar(&s.listen, "listen", "127.0.0.1:8080", "the `address` of the API, the dashboard and the metrics")
	flags.BoolVar(&s.daemon.DryRun, "dry-run", false, "decide and report, but write nothing; needs no cluster")
	flags.StringVar(&s.daemon.Instance, "instance", "forewarm", "the `name` on every object that this installation owns")
	flags.StringVarP(&s.daemon.Namespace, "namespace", "n", "", "the `namespace` of the Lease, the stored state and pools that name none (default: the file's, the pod's, or the kubeconfig's)")
	flags.StringSliceVar(&s.daemon.PoolNamespaces, "pool-namespaces", nil, "the only other `namespaces` that pools may live in (default: any)")
	flags.StringVar(&s.owner, "owner", "", "`clusterrole/NAME`, whose deletion removes every workload")
	flags.StringVar(&s.daemon.Image, "image", ownImage(), "Forewarm's own `image`, which the image cache takes /forewarm-idle from")
	flags.StringVar(&s.certFile, "tls-cert-file", "", "serve HTTPS with this certificate `file`")
	flags.StringVar(&s.keyFile, "tls-key-file", "", "the certificate's key `file`")
	return s
}

// complete adds what the file says, and reports every flag that is wrong.
func (s *runSettings) complete(file *config.File) error {
	s.daemon.Config, s.daemon.Namespace = file, cmp.Or(s.daemon.Namespace, file.Namespace)
	var problems []error
	checkNames := func(flag string, names ...string) {
		for _, name := range names {
			if len(validation.IsDNS1123Label(name)) > 0 {
				problems = append(problems, fmt.Errorf("--%s %q: write up to 63 lower-case letters, digits and hyphens", flag, name))
			}
		}
	}
	checkNames("instance", s.daemon.Instance)
	checkNames("namespace", cmp.Or(s.daemon.Namespace, "default"))
	checkNames("pool-namespaces", s.daemon.PoolNamespaces...)
	kind, role, _ := strings.Cut(s.owner, "/")
	if s.daemon.OwnerClusterRole = role; s.owner != "" && (role == "" || !strings.EqualFold(kind, "clusterrole")) {
		problems = append(problems, fmt.Errorf("--owner %q: write clusterrole/NAME", s.owner))
	}
	if (s.certFile == "") != (s.keyFile == "") {
		problems = append(problems, errors.New("--tls-cert-file and --tls-key-file go together"))
	}
	if _, _, err := net.SplitHostPort(s.listen); err != nil {
		problems = append(problems, fmt.Errorf("--listen %q: write host:port, or :port for every interface", s.listen))
	}
	return errors.Join(problems...)
}

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "run", Short: "Run the daemon", Args: noArgs,
		Example: "  forewarm run --config pools.yaml\n  forewarm run --config pools.yaml --dry-run",
	}
	path, settings, newLogger := addConfigFlag(cmd), addRunFlags(cmd.Flags()), addLogFlags(cmd)
	cobra.CheckErr(cmd.MarkFlagRequired("config"))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		reload := make(chan os.Signal, 1)
		signal.Notify(reload, syscall.SIGHUP)
		defer signal.Stop(reload)

		file, err := config.Load(*path)
		if err != nil {
			return err
		}
		if err := settings.complete(file); err != nil {
			return wrongCall(err)
		}
		settings.daemon.ConfigPath, settings.daemon.Reload, settings.daemon.Log = *path, reload, newLogger()
		return settings.run(cmd.Context())
	}
	return cmd
}

func (s *runSettings) run(ctx context.Context) error {
	options := s.daemon
	cluster, err := connectForRun(ctx, s.kubeconfig, options)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", s.listen)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	host, err := os.Hostname()
	if err != nil {
		return fmt.Errorf("name this replica: %w", err)
	}
	options.Log.Info("listening", "address", listener.Addr().String(), "version", releaseName())

	// No two live processes share a host and an address, and one that restarts takes its Lease back at once.
	options.Identity, options.Version = host+"_"+listener.Addr().String(), releaseName()
	options.Client, options.Dynamic, options.Namespace = cluster.client, cluster.dynamic, cluster.namespace
	// Most of a large heap is histories and pods that stay. Go's default would let garbage double it.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	replica := daemon.New(options)
	measures := metrics.New(replica.Board, replica.Budgets, replica.Starts.Tally)
	replica.ObservePass = measures.ObservePass

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return replica.Run(ctx) })
	group.Go(func() error {
		return server.Run(ctx, listener, server.Options{
			Board: replica.Board, Store: replica.Store, Budgets: replica.Budgets, Starts: replica.Starts, Refresh: replica.Refresh, Retry: replica.Retry, Client: cluster.client,
			Metrics:     measures.Handler(),
			TLSCertFile: s.certFile, TLSKeyFile: s.keyFile, Log: options.Log,
		})
	})
	return group.Wait()
}

func addLogFlags(cmd *cobra.Command) func() *slog.Logger {
	level := addChoiceFlag(cmd, "log-level", "", "the least level that is logged", "info", "debug", "warn", "error")
	format := addChoiceFlag(cmd, "log-format", "", "the format of the logs", "text", "json")
	return func() *slog.Logger {
		levels := map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}
		options := &slog.HandlerOptions{Level: levels[level.value]}
		log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
		if format.value == "json" {
			log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
		}
		klog.SetSlogLogger(log)
		return log
	}
}
