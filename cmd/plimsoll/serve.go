package main

import (
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"

	"github.com/plimsoll-autoscaler/plimsoll/cmd/plimsoll/internal/providers"
	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

type serveFlags struct {
	provider providerFlags
	log      logFlags

	listen, httpListen              string
	clusterListen                   string
	clusterReaders                  server.ClusterReaders
	insecure, profiling             bool
	certificateFile, keyFile        string
	clientCAFile, tokenFile         string
	unneededAfter, provisionTimeout time.Duration
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the backend, which decides and calls the cloud",
		Long: `Run the backend: the gRPC API, the planner and the status page, in front of a provider.

It needs a certificate and a way to know its callers, or --insecure. Certificates, tokens and the
config file are read again when they change. Flags win over the config file.`,
		Example: `  # Try it, with a simulated cloud
  plimsoll serve --insecure

  # In front of a Cluster Autoscaler externalgrpc provider, with TLS and tokens
  plimsoll serve --listen :9090 --tls-cert tls.crt --tls-key tls.key --token-file tokens \
    --provider externalgrpc --provider-address 127.0.0.1:8086 --provider-insecure`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	defaults, flags := config.DefaultPlanning(), cmd.Flags()
	flags.StringVar(&f.listen, "listen", defaultBackendAddress, "`host:port` of the gRPC API")
	flags.StringVar(&f.httpListen, "http-listen", "127.0.0.1:9091", "`host:port` of health, metrics and the status page; empty for none")
	flags.BoolVar(&f.insecure, "insecure", false, "serve plaintext to anyone who can connect")
	flags.StringVar(&f.certificateFile, "tls-cert", "", "PEM `file` of the backend's certificate")
	flags.StringVar(&f.keyFile, "tls-key", "", "PEM `file` of the certificate's key")
	flags.StringVar(&f.clientCAFile, "client-ca", "", "PEM `file` of the authorities that vouch for client certificates")
	flags.StringVar(&f.tokenFile, "token-file", "", "`file` of bearer tokens, as token,name,role[,expiry] lines")
	flags.DurationVar(&f.unneededAfter, "unneeded-after", defaults.UnneededAfter.Duration, "how long a node must be unneeded before it is removed or replaced")
	flags.DurationVar(&f.provisionTimeout, "provision-timeout", defaults.ProvisionTimeout.Duration, "how long an ordered node may take to become ready")
	flags.BoolVar(&f.profiling, "pprof", false, "serve Go's profiles to operators, under /debug/pprof/")
	flags.StringVar(&f.clusterListen, "cluster-listen", "", "`host:port` for readers who come through the cluster's API server; empty for none")
	flags.StringVar(&f.clusterReaders.User, "cluster-reader", "", "the `user` whose tokens admit those readers, as system:serviceaccount:NAMESPACE:NAME")
	flags.StringVar(&f.clusterReaders.APIServer, "cluster-url", "https://kubernetes.default.svc", "`URL` of the API server, which says whose a token is")
	flags.StringVar(&f.clusterReaders.CAFile, "cluster-ca", "", "PEM `file` of the authorities that vouch for the API server (default: the system's)")
	f.provider.register(cmd)
	f.log.register(cmd)
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command) error {
	if err := f.check(); err != nil {
		return err
	}
	log, err := f.log.logger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	settings, err := f.provider.settings()
	if err != nil {
		return err
	}
	if len(settings) == 0 {
		settings = []config.Provider{{Type: config.ProviderSim}}
	}
	provider, closer, err := providers.Open(settings, log)
	if err != nil {
		return err
	}
	defer closer.Close()
	options := append(f.options(cmd, log), server.WithProviderNames(providerNames(settings)...))
	if f.clusterListen != "" {
		if f.clusterReaders.Listener, err = f.open("--cluster-listen", f.clusterListen, log); err != nil {
			return err
		}
		defer f.clusterReaders.Listener.Close()
		options = append(options, server.WithClusterReaders(f.clusterReaders))
	}
	backend, err := server.New(provider, options...)
	if err != nil {
		return err
	}
	api, err := f.open("--listen", f.listen, log)
	if err != nil {
		return err
	}
	defer api.Close()
	var web net.Listener
	if f.httpListen != "" {
		if web, err = f.open("--http-listen", f.httpListen, log); err != nil {
			return err
		}
	}
	return backend.Serve(cmd.Context(), api, web)
}

func (f *serveFlags) check() error {
	switch {
	case f.insecure && f.certificateFile+f.keyFile+f.clientCAFile+f.tokenFile != "":
		return usageErrorf("--insecure excludes --tls-cert, --tls-key, --client-ca and --token-file")
	case !f.insecure && (f.certificateFile == "" || f.keyFile == "" || f.clientCAFile+f.tokenFile == ""):
		return usageErrorf("refusing to serve without credentials: give --tls-cert and --tls-key with --token-file or --client-ca, or try it out with --insecure")
	case (f.clusterListen == "") != (f.clusterReaders.User == ""):
		return usageErrorf("--cluster-listen and --cluster-reader go together")
	case f.listen == "":
		return usageErrorf("--listen must be host:port")
	case f.unneededAfter < 0:
		return usageErrorf("--unneeded-after must not be negative")
	case f.provisionTimeout <= 0:
		return usageErrorf("--provision-timeout must be above zero")
	}
	return nil
}

func (f *serveFlags) options(cmd *cobra.Command, log *slog.Logger) []server.Option {
	options := []server.Option{
		server.WithLogger(log), server.WithConfigFile(f.provider.configFile),
		server.WithTLS(f.certificateFile, f.keyFile), server.WithClientCA(f.clientCAFile), server.WithTokenFile(f.tokenFile),
	}
	if f.insecure {
		options = append(options, server.WithInsecure())
	}
	if f.profiling {
		options = append(options, server.WithProfiling())
	}
	if cmd.Flags().Changed("unneeded-after") {
		options = append(options, server.WithUnneededAfter(f.unneededAfter))
	}
	if cmd.Flags().Changed("provision-timeout") {
		options = append(options, server.WithProvisionTimeout(f.provisionTimeout))
	}
	return options
}

func (f *serveFlags) open(flag, address string, log *slog.Logger) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	if bound, isTCP := listener.Addr().(*net.TCPAddr); isTCP && f.insecure && !bound.IP.IsLoopback() {
		log.Warn("serving without credentials beyond this machine: whoever can connect is an operator", "address", bound.String())
	}
	return listener, nil
}
