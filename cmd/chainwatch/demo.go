package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/cmd/chainwatch/internal/demo"
	"github.com/chainwatch/chainwatch/consumers/console"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/service"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

func demoCommand(a *app) *cobra.Command {
	var (
		dir  string
		exit bool
		show = demo.Show{Fleet: simulate.DefaultConfig()}
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch a simulated fleet under attack",
		Long: `Run the whole system, feed it a simulated fleet of agents, and print the alerts as they come.
It then keeps running, for the console and for queries, until Ctrl-C.`,
		Example: "  chainwatch demo\n  chainwatch demo --sessions 2000 --duration 0 --data ./demo --exit",
		Args:    cobra.NoArgs,
	}
	listen := addListenFlag(cmd)
	cmd.Flags().StringVar(&dir, "data", "", "keep the data in this `DIR` (default: a temporary one, removed at the end)")
	cmd.Flags().BoolVar(&exit, "exit", false, "stop once the fleet is done")
	cmd.Flags().IntVar(&show.Fleet.Sessions, "sessions", show.Fleet.Sessions, "the `NUMBER` of sessions")
	cmd.Flags().DurationVar(&show.Duration, "duration", 8*time.Second, "spread the events over this `SPAN`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		s, err := a.load()
		if err != nil {
			return err
		}
		if show.Fleet.Sessions < 1 {
			return fmt.Errorf("--sessions is %d, not 1 or more", show.Fleet.Sessions)
		}
		if dir == "" {
			if dir, err = os.MkdirTemp("", "chainwatch-demo-"); err != nil {
				return err
			}
			defer os.RemoveAll(dir)
		} else if _, err := os.Stat(filepath.Join(dir, "token")); err == nil {
			show.Fleet.Seed = uint64(time.Now().UnixNano()) // The same sessions again would be dropped as repeats.
		}
		s.Server.Listen = cmp.Or(*listen, orFreePort(s.Server.Listen))
		if s.Log.Level == "info" {
			s.Log.Level = "warn"
		}
		ctx, stop := context.WithCancel(cmd.Context())
		defer stop()
		show.Out, show.Color, show.Program = cmd.OutOrStdout(), isTerminal(cmd.OutOrStdout()) && os.Getenv("NO_COLOR") == "", programName()
		fmt.Fprintln(show.Out, "Starting the broker, the workers and ClickHouse.")
		return newProcess(s, dir, true).run(ctx, append(allRoles(), demoRole(ctx, show, exit, stop)))
	}
	return cmd
}

// demoRole plays the show under ctx, so that Ctrl-C ends it before the system drains.
func demoRole(ctx context.Context, show demo.Show, exit bool, stop func()) role {
	return role{name: "demo", build: func(_ context.Context, p *process) (loop, error) {
		token, err := p.dir.Token()
		if err != nil {
			return nil, err
		}
		// The link stays in the browser's history, so it gets a token that expires.
		_, guest, err := p.tokens.Create(ctx, auth.Token{Name: "demo", Tenant: schemas.DefaultTenant, Role: auth.Admin, Expires: time.Now().Add(24 * time.Hour)})
		if err != nil {
			return nil, err
		}
		api, err := newLocalClient(p.server.URL(), token, p.settings.Server.TLS.CertFile)
		show.Bus, show.Dir, show.URL, show.Console = p.bus, string(p.dir), p.server.URL(), console.Link(p.server.URL(), guest)
		show.Post = func(ctx context.Context, lines []byte) error {
			response, err := api.do(ctx, http.MethodPost, "/v1/events", lines)
			if err != nil {
				return err
			}
			return response.Body.Close()
		}
		show.CatchUp = func(ctx context.Context) error { return service.CatchUp(ctx, p.bus, pipelineGroups()...) }
		return func(life context.Context) error {
			defer context.AfterFunc(life, stop)()
			if err := show.Play(ctx); ctx.Err() != nil {
				return nil
			} else if err != nil {
				return err
			}
			if exit {
				stop()
			} else {
				show.Suggest()
			}
			return nil
		}, err
	}}
}

// orFreePort lets the demo run beside a real system.
func orFreePort(address string) string {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "127.0.0.1:0"
	}
	_ = listener.Close()
	return address
}

// programName is how the user would run this program again.
func programName() string {
	if strings.Contains(os.Args[0], string(filepath.Separator)+"go-build") {
		return "go run ./cmd/chainwatch"
	}
	return os.Args[0]
}
