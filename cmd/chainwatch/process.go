package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/embedded"
	"github.com/chainwatch/chainwatch/internal/clickhouse"
	"github.com/chainwatch/chainwatch/internal/datadir"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/disk"
	"github.com/chainwatch/chainwatch/internal/service"
)

// process is what the roles of one `up` or `serve` share.
type process struct {
	settings *settings
	dir      datadir.Dir
	log      zerolog.Logger
	metrics  *prometheus.Registry
	// mux serves --listen.
	mux    *http.ServeMux
	server *service.Server
	bus    *bus.Bus
	tokens *auth.Tokens
	audit  *audit.Log

	// runs holds the names of the process's roles.
	runs map[string]bool

	// whole is set for `up`, which owns the directory and embeds what the config does not name.
	whole bool
	// broker and engine are set if they are embedded.
	broker *embedded.Server
	engine *clickhouse.Engine
	// disk is set if the broker's data is in dir.
	disk    *disk.Disk
	monitor *service.Monitor
	// started is set once mux is complete, and served gets the server's end.
	started atomic.Bool
	served  chan error
	db      *clickhouse.DB
	loops   []loop
	closers []func()
}

func newProcess(s *settings, dir string, whole bool) *process {
	return &process{
		settings: s, dir: datadir.Dir(dir), whole: whole, runs: map[string]bool{},
		log: s.Log.logger(), metrics: prometheus.NewRegistry(), mux: http.NewServeMux(),
	}
}

// run starts the roles, and stops them in good order when ctx ends or one fails.
func (p *process) run(ctx context.Context, roles []role) error {
	defer func() {
		for _, closer := range slices.Backward(p.closers) {
			closer()
		}
	}()
	if err := p.start(ctx, roles); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	group, working := errgroup.WithContext(life)
	for _, work := range p.loops {
		group.Go(func() error { return work(working) })
	}
	p.started.Store(true)
	p.serve()
	group.Go(func() error { return <-p.served })
	p.log.Info().Str("url", p.server.URL()).Msg("started")
	select {
	case <-ctx.Done():
	case <-working.Done():
	}
	p.drain(working)
	stop()
	return group.Wait()
}

// serve begins to answer requests, if it has not yet. Only a full disk makes it do so before the start is done.
func (p *process) serve() {
	if p.served != nil {
		return
	}
	p.served = make(chan error, 1)
	waiting := service.WaitingForRoom()
	go func() {
		p.served <- p.server.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if p.started.Load() {
				p.mux.ServeHTTP(w, r)
			} else {
				waiting.ServeHTTP(w, r)
			}
		}))
	}()
}

// drain stops taking events. A whole system then finishes those it has; in a cluster, other processes do.
func (p *process) drain(ctx context.Context) {
	p.log.Info().Msg("stopping")
	ctx, cancel := context.WithTimeout(ctx, p.settings.Server.Drain)
	defer cancel()
	p.server.Shutdown(ctx)
	if p.whole && service.CatchUp(ctx, p.bus, pipelineGroups()...) != nil {
		p.log.Warn().Msg("stopping with a backlog, which the next start takes up")
	}
}

// claim takes the data directory, if the process is to have it.
func (p *process) claim() error {
	if !p.whole {
		return nil
	}
	release, err := p.dir.Claim()
	if err == nil {
		p.closers = append(p.closers, release)
	}
	return err
}

// awaitRoom returns once the embedded services can start. Until then, every request is told why they cannot.
func (p *process) awaitRoom(ctx context.Context) error {
	space := disk.At(string(p.dir), p.settings.Disk)
	if !p.whole || space.Measure().Free >= disk.Floor {
		return nil
	}
	p.serve()
	p.log.Error().Stringer("disk", space.Measure()).Str("url", p.server.URL()).
		Msgf("the disk is full: the start waits until %d MiB are free. A lower retention applies only after that, so remove other files or enlarge the disk", disk.Floor>>20)
	disk.AwaitFloor(ctx, string(p.dir))
	return ctx.Err()
}

func (p *process) start(ctx context.Context, roles []role) (err error) {
	unclaimed := p.claim()
	if unclaimed != nil && !disk.NoRoom(unclaimed) {
		return unclaimed
	}
	if p.server, err = service.Listen(p.settings.Server, p.log); err != nil {
		return err
	}
	p.closers = append(p.closers, func() { p.server.Shutdown(ctx) })
	if err = p.awaitRoom(ctx); err == nil && unclaimed != nil {
		err = p.claim()
	}
	if err != nil {
		return err
	}
	readOnly := p.settings.ClickHouse
	if p.whole {
		if readOnly.DSN, err = p.embed(ctx); err != nil {
			return err
		}
	}
	if p.bus, err = bus.Open(ctx, p.settings.Bus, p.log); err != nil {
		return err
	}
	p.closers = append(p.closers, p.bus.Close)
	if err := p.repair(ctx); err != nil {
		return err
	}
	p.monitor = service.NewMonitor(p.bus, watchedGroups(p.settings), p.disk, p.log, p.metrics)
	p.loops = append(p.loops, p.monitor.Run)
	if p.tokens, err = auth.Open(ctx, p.bus); err != nil {
		return err
	}
	p.audit = audit.NewLog(p.bus, p.log)
	p.loops = append(p.loops, p.audit.Run)
	for _, r := range roles {
		p.runs[r.name] = true
	}
	for _, r := range roles {
		work, err := r.build(ctx, p)
		if err != nil {
			return fmt.Errorf("%s: %w", r.name, err)
		}
		if work != nil {
			p.loops = append(p.loops, work)
		}
	}
	// Whatever its roles, a process that has ClickHouse lists alerts.
	if p.db != nil {
		p.mux.Handle("GET /v1/alerts", p.tokens.Require(auth.Read, p.audit.Listing("alert.list", desk.WithDeadline(store.Alerts(p.db, p.log)))))
	}
	p.mountProbes()
	if !p.whole {
		return nil
	}
	running := datadir.Running{URL: p.server.URL(), CertFile: p.settings.Server.TLS.CertFile, Bus: p.settings.Bus, ClickHouse: readOnly}
	if p.disk != nil {
		running.Disk = &p.settings.Disk
	}
	return p.dir.Announce(running)
}

// embed starts the services that the config does not name, and points the config at them.
func (p *process) embed(ctx context.Context) (readerDSN string, err error) {
	if p.settings.Bus.Embedded() {
		broker, err := embedded.Start(string(p.dir), p.settings.Bus, p.log)
		if err != nil {
			return "", err
		}
		p.settings.Bus, p.closers = broker.Config, append(p.closers, broker.Stop)
		p.broker, p.disk = broker, disk.At(string(p.dir), p.settings.Disk)
	}
	c := &p.settings.ClickHouse
	if c.DSN != "" {
		return c.DSN, nil
	}
	engine, err := clickhouse.StartEngine(ctx, p.dir.Path("clickhouse"), c.Embedded, p.log)
	if err != nil {
		return "", err
	}
	p.engine, c.DSN, p.closers = engine, engine.DSN(), append(p.closers, engine.Close)
	db, err := p.database()
	if err != nil {
		return "", err
	}
	return engine.ReaderDSN(), db.Migrate(ctx)
}

// database is for a role's build. It does not wait for ClickHouse: until the
// server is there and migrated, queries fail and the role must try again.
func (p *process) database() (*clickhouse.DB, error) {
	if p.db != nil {
		return p.db, nil
	}
	db, err := clickhouse.Open(p.settings.ClickHouse)
	if err != nil {
		return nil, err
	}
	p.db, p.closers = db, append(p.closers, func() { _ = db.Close() })
	p.loops = append(p.loops, func(ctx context.Context) error {
		db.MigrateWhenThere(ctx, p.log)
		return nil
	})
	return db, nil
}

// ensureFirstToken issues the first admin token, unless some process on this bus has.
func (p *process) ensureFirstToken(ctx context.Context) error {
	if issued, err := p.tokens.HasFirst(ctx); issued || err != nil {
		if err == nil && p.whole {
			return p.checkTokenFile(ctx)
		}
		return err
	}
	unlock, err := p.dir.LockToken()
	if err != nil {
		return err
	}
	defer unlock()
	if issued, err := p.tokens.HasFirst(ctx); issued || err != nil {
		return err
	}
	p.log.Info().Str("file", p.dir.Path("token")).Msg("writing the admin token")
	return p.tokens.IssueFirst(ctx, p.dir.SaveToken)
}

func (p *process) mountProbes() {
	checks := p.monitor.Intake()
	p.mux.Handle("GET /livez", service.Health())
	p.mux.Handle("GET /healthz", service.Health(checks...))
	if p.db != nil {
		checks = append(checks, service.Check{Name: "clickhouse", Ask: p.db.Ready})
	}
	checks = append(checks, service.Check{Name: "states", Ask: p.bus.CheckStates},
		service.Check{Name: "partitions", Failure: "stalled", Ask: p.monitor.CheckPartitions})
	p.mux.Handle("GET /readyz", service.Health(checks...))

	p.metrics.MustRegister(service.BacklogMetrics(p.bus),
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	metrics := promhttp.HandlerFor(p.metrics, promhttp.HandlerOpts{MaxRequestsInFlight: 4})
	if p.settings.Server.PrivateMetrics {
		metrics = p.tokens.Require(auth.Read, metrics)
	}
	p.mux.Handle("GET /metrics", metrics)
}
