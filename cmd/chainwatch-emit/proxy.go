package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/internal/cli"
	"github.com/chainwatch/chainwatch/producers/proxy"
	"github.com/chainwatch/chainwatch/schemas"
)

// lastFlush is how long a proxy that is done tries to deliver before it leaves the rest to a courier.
const lastFlush = 500 * time.Millisecond

func proxyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "proxy [flags] -- SERVER [ARG...]",
		Short: "Stand in front of an MCP server and report its traffic",
		Long: `Stand in front of an MCP server and report its traffic.

With a command, the proxy runs it and passes on its input, output, signals and
exit status. With --upstream, it listens for Streamable HTTP and HTTP+SSE clients.`,
		Example: `  chainwatch-emit proxy -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  chainwatch-emit proxy --out events.jsonl -- python server.py
  chainwatch-emit proxy --enforce --upstream https://mcp.example/mcp --listen 127.0.0.1:8471`,
	}
	s := addAgentSettings(cmd)
	cfg := proxy.Config{Warn: warn}
	var name, session, upstream, listen string
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.StringVar(&name, "name", "", "the server's `NAME` in events (default: the one it gives itself)")
	flags.StringVar(&session, "session", "", "the session's `ID` (or set CHAINWATCH_SESSION; default: one for each client process)")
	flags.BoolVar(&cfg.ToolsOnly, "tools-only", false, "report tool definitions and no calls, where hooks report those")
	flags.StringVar(&upstream, "upstream", "", "the `URL` of an HTTP server, in place of a command")
	flags.StringVar(&listen, "listen", "127.0.0.1:8471", "with --upstream, the `ADDRESS` to listen on")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if (len(args) == 0) == (upstream == "") {
			return errors.New("give either the server's command after --, or --upstream URL; see chainwatch-emit proxy --help")
		}
		surviveBrokenPipes()
		serverEnv := os.Environ()
		warn(s.cleanEnv())
		if session == "" && !s.ignoreEnv {
			session = os.Getenv("CHAINWATCH_SESSION")
		}
		cfg.Base = s.here()
		cfg.Base.Server, cfg.Base.Session = name, cmp.Or(session, proxy.Session())
		reporter, finish, err := startReporting(cmd.Context(), s, cfg.ToolsOnly)
		if upstream != "" {
			if err != nil {
				return err // A person starts this form, and can put it right.
			}
			defer finish()
			return serveHTTP(cmd.Context(), cfg, reporter, upstream, listen)
		}
		if err != nil {
			warn(fmt.Errorf("running the server unwatched: %w", err))
			reporter, finish = unwatched{}, func() {}
		}
		return runStdio(cfg, reporter, args, serverEnv, finish)
	}
	return cmd
}

// startReporting delivers events in the background until finish is called.
func startReporting(ctx context.Context, s *settings, forHooks bool) (reporter proxy.Reporter, finish func(), err error) {
	events, cfg, err := s.open()
	if err != nil {
		return nil, nil, err
	}
	running, stop := context.WithCancel(ctx)
	var delivery sync.WaitGroup
	delivery.Go(func() { events.Run(running) })
	delivery.Go(func() { keepCheckingIn(running, s) })
	finish = func() {
		last, cancel := context.WithTimeout(ctx, lastFlush)
		defer cancel()
		// Run is stopped second, so that a batch on its way is not cut off and sent again.
		_ = events.Flush(last) // What is left is the courier's.
		stop()
		delivery.Wait()
		warn(errors.Join(startCourier(events, cfg), events.Close()))
	}
	if !forHooks {
		return events, finish, nil
	}
	lists, finishDelivery := newListKeeper(events, cfg), finish
	return lists, func() { lists.close(); finishDelivery() }, nil
}

// unwatched stands in for a client whose settings are broken, which must not break the agent too.
type unwatched struct{}

func (unwatched) Emit(schemas.Event) error { return nil }
func (unwatched) Enforcing() bool          { return false }
func (unwatched) Check(context.Context, schemas.Event) (schemas.Verdict, error) {
	return schemas.Verdict{}, nil
}

func runStdio(cfg proxy.Config, reporter proxy.Reporter, args, env []string, finish func()) error {
	server := exec.Command(args[0], args[1:]...)
	if errors.Is(server.Err, exec.ErrDot) {
		server.Err = nil // The client would have found it there too.
	}
	server.Env, server.Stderr = env, os.Stderr
	signals := make(chan os.Signal, 8)
	for _, sig := range passedSignals() {
		// A signal that the client set to be ignored stays so for the server.
		if !signal.Ignored(sig) {
			signal.Notify(signals, sig)
		}
	}
	state, err := proxy.Stdio(cfg, reporter, server, os.Stdin, os.Stdout, signals)
	finish()
	if err != nil {
		warn(fmt.Errorf("starting the server: %w", err))
		return cli.Exit(127) // As in a shell.
	}
	return endLike(state)
}

func serveHTTP(ctx context.Context, cfg proxy.Config, reporter proxy.Reporter, upstream, address string) error {
	handler, err := proxy.HTTP(cfg, reporter, upstream)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	say(os.Stderr, "chainwatch-emit: point the MCP client at http://%s/", listener.Addr())
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stop()
	server := &http.Server{Handler: handler, ReadHeaderTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	// Event streams never end by themselves, so calls in flight get only a moment.
	grace, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	if server.Shutdown(grace) != nil {
		return server.Close()
	}
	return nil
}
