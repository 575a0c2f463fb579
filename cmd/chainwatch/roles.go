package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/consumers/api"
	"github.com/chainwatch/chainwatch/consumers/console"
	"github.com/chainwatch/chainwatch/consumers/fleet"
	stage "github.com/chainwatch/chainwatch/consumers/incident"
	"github.com/chainwatch/chainwatch/consumers/judge"
	"github.com/chainwatch/chainwatch/consumers/notifier"
	"github.com/chainwatch/chainwatch/consumers/rulebook"
	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/coverage"
	"github.com/chainwatch/chainwatch/internal/desk"
	"github.com/chainwatch/chainwatch/internal/eraser"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/internal/service"
	"github.com/chainwatch/chainwatch/internal/signin"
	"github.com/chainwatch/chainwatch/producers/collector"
	"github.com/chainwatch/chainwatch/producers/otlp"
)

// role is one part of the system. `up` runs all of them and `serve` those it is given.
type role struct {
	name    string
	summary string
	// build wires the role and mounts its routes. It returns the role's loop, or nil if it has none.
	build func(ctx context.Context, p *process) (loop, error)
}

// loop works until ctx ends, then drains and returns nil. An error stops the process.
type loop = func(ctx context.Context) error

// allRoles lists the roles in the order that data flows through them.
func allRoles() []role {
	return []role{
		{"collector", "takes events over HTTP and OTLP", buildCollector},
		{"worker", "runs the detectors on its share of the sessions", buildWorker},
		{"fleet", "looks across sessions, and searches history for earlier victims", buildFleet},
		{"judge", "asks a model about doubtful alerts, if one is configured", buildJudge},
		{"store", "copies events, findings and control data into ClickHouse", buildStore},
		{"incidents", "turns alerts into incidents, and applies suppressions and triage", buildIncidents},
		{"notifier", "delivers incidents along the routes of the config", buildNotifier},
		{"console", "serves the console, and the API for incidents and sessions", buildConsole},
	}
}

// pipelineGroups lists the consumers that an event passes on its way to ClickHouse, in that order.
func pipelineGroups() []bus.Group {
	return []bus.Group{
		{Topic: bus.Spans, Name: bus.SpanSorters},
		{Topic: bus.Events, Name: worker.Group},
		{Topic: bus.Sightings, Name: fleet.Group},
		{Topic: bus.Events, Name: worker.Group}, // for the fleet's alerts
		{Topic: bus.Events, Name: store.Group},
		{Topic: bus.Findings, Name: store.Group},
		{Topic: bus.Findings, Name: stage.SorterGroup},
		{Topic: bus.Cases, Name: stage.KeeperGroup},
		{Topic: bus.Incidents, Name: store.Group},
		{Topic: audit.Topic, Name: store.Group},
	}
}

// statefulGroups lists the consumers that an erasure must pass, in that order, since their saved state may hold content.
func statefulGroups() []bus.Group {
	return []bus.Group{
		{Topic: bus.Events, Name: worker.Group},
		{Topic: bus.Sightings, Name: fleet.Group},
		{Topic: bus.Indicators, Name: fleet.Group},
		{Topic: bus.Single("replays"), Name: "replay"},
		{Topic: bus.Events, Name: worker.Group}, // for the fleet's alerts
		{Topic: bus.Findings, Name: stage.SorterGroup},
		{Topic: bus.Cases, Name: stage.KeeperGroup},
	}
}

// watchedGroups lists the consumers that must keep up under these settings, whichever process is to run them.
func watchedGroups(s *settings) (watches []service.Watch) {
	watch := func(topic bus.Topic, name string, slack time.Duration, optional bool) {
		watches = append(watches, service.Watch{Group: bus.Group{Topic: topic, Name: name}, Slack: slack, Optional: optional})
	}
	watch(bus.Spans, bus.SpanSorters, s.OTLP.Window, false)
	watch(bus.Events, worker.Group, s.Worker.Checkpoint, false)
	if !slices.Contains(s.Detectors.Off, "fleet") {
		watch(bus.Sightings, fleet.Group, s.Worker.Checkpoint, true)
		// A search of history rests nine times as long as it took.
		watch(bus.Indicators, "history", 10*time.Minute, true)
		watch(bus.Single("replays"), "replay", s.Worker.Checkpoint, true)
	}
	if s.Judge.On() {
		// The partitions take turns at the model.
		watch(bus.Findings, judge.Group, 5*s.Judge.Timeout, false)
	}
	for _, topic := range []bus.Topic{bus.Events, bus.Findings, bus.Incidents, audit.Topic} {
		watch(topic, store.Group, s.Store.Flush, s.ClickHouse.DSN == "")
	}
	watch(bus.Findings, stage.SorterGroup, time.Second, len(s.Notify.Routes) == 0)
	watch(bus.Cases, stage.KeeperGroup, time.Second, false)
	for _, route := range s.Notify.Routes {
		watch(bus.Incidents, "notify-"+route.Name, s.Notify.Timeout, false)
	}
	return watches
}

func buildCollector(ctx context.Context, p *process) (loop, error) {
	if err := p.ensureFirstToken(ctx); err != nil {
		return nil, err
	}
	c, err := collector.New(ctx, p.settings.Collector, p.bus, p.tokens, p.log, p.metrics)
	if err != nil {
		return nil, err
	}
	// Given a ClickHouse, the port that takes events also lists alerts.
	if p.settings.ClickHouse.DSN != "" {
		if _, err := p.database(); err != nil {
			return nil, err
		}
	}
	if err := serveMachines(ctx, p); err != nil {
		return nil, err
	}
	intake := http.NewServeMux()
	c.Mount(intake)
	p.loops = append(p.loops, c.MountOTLP(intake, p.settings.OTLP).Run)
	for _, route := range append(otlp.Routes(), "POST /v1/events") {
		p.mux.Handle(route, p.monitor.RequireRoom(policy.WithConsole(p.settings.Notify.ConsoleURL, p.runs["console"], intake)))
	}
	return func(ctx context.Context) error {
		c.WatchLag(ctx, worker.Group)
		return nil
	}, nil
}

// serveMachines adds the routes that emitters need beside that of events.
func serveMachines(ctx context.Context, p *process) error {
	book, err := policy.Open(ctx, p.bus, p.log)
	if err != nil {
		return err
	}
	machines, err := coverage.Open(ctx, p.bus, p.tokens, p.log)
	if err != nil {
		return err
	}
	checkIns := coverage.NewIntake(p.settings.Coverage, machines)
	p.loops = append(p.loops, checkIns.Run)
	p.mux.Handle("GET /v1/policy", p.tokens.Require(auth.Emit, book))
	p.mux.Handle("POST /v1/checkin", p.tokens.Require(auth.Emit, checkIns))
	p.mux.Handle("POST /v1/enrol", p.tokens.EnrolHandler(p.log, func(ctx context.Context, by, made auth.Token) error {
		return audit.Write(ctx, p.bus, audit.By(by, made.Tenant, "token.enrol", made.ID, made.Name))
	}))
	return nil
}

func buildWorker(ctx context.Context, p *process) (loop, error) {
	engine, err := detectors.New(p.settings.Detectors)
	if err != nil {
		return nil, err
	}
	follow, err := rulebook.Watcher{Config: p.settings.Rules, Bus: p.bus, Engine: engine, Log: p.log, Metrics: p.metrics}.Start(ctx)
	if err != nil {
		return nil, err
	}
	p.loops = append(p.loops, follow)
	return worker.Worker{
		Config: p.settings.Worker, Bus: p.bus, Engine: engine, RedactionKey: p.tokens.RedactionKey, Log: p.log, Metrics: p.metrics,
	}.Run, nil
}

func buildStore(ctx context.Context, p *process) (loop, error) {
	db, err := p.database()
	if err != nil {
		return nil, err
	}
	s := store.New(p.settings.Store, p.bus, db, p.log, p.metrics)
	s.Mirror("tokens", p.tokens)
	indicators, err := p.bus.Table(ctx, fleet.IndicatorTable)
	if err != nil {
		return nil, err
	}
	s.Mirror(fleet.IndicatorTable, indicators)
	machines, err := coverage.Open(ctx, p.bus, p.tokens, p.log)
	if err != nil {
		return nil, err
	}
	s.Mirror(coverage.Table, machines.Mirror(ctx))
	p.loops = append(p.loops, eraser.Eraser{Bus: p.bus, DB: db, Log: p.log, Store: store.Group, Stages: statefulGroups()}.Run)
	suppressions, err := p.bus.Table(ctx, incident.SuppressionTable)
	s.Mirror(incident.SuppressionTable, suppressions)
	return s.Run, err
}

func buildIncidents(_ context.Context, p *process) (loop, error) {
	return func(ctx context.Context) error { return stage.Run(ctx, p.bus, p.metrics, p.log) }, nil
}

func buildNotifier(_ context.Context, p *process) (loop, error) {
	config := p.settings.Notify
	if config.ConsoleURL == "" && p.whole {
		config.ConsoleURL = p.server.URL()
	}
	n, err := notifier.New(config, p.bus, p.metrics, p.log)
	return n.Run, err
}

func buildConsole(ctx context.Context, p *process) (loop, error) {
	db, err := p.database()
	if err != nil {
		return nil, err
	}
	d, err := desk.Open(ctx, p.bus, db)
	if err != nil {
		return nil, err
	}
	signIn, err := signin.Open(ctx, p.settings.SignIn, p.bus, p.tokens, p.audit, p.log)
	if err != nil {
		return nil, err
	}
	d.SetAccess(p.audit, signIn)
	api.Mount(p.mux, d, p.tokens, p.log)
	return signIn.Run, console.Mount(p.mux, d, p.tokens, p.log)
}

func roleNames() (names []string) {
	for _, r := range allRoles() {
		names = append(names, r.name)
	}
	return names
}

func rolesNamed(names []string) ([]role, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("name one or more of the roles %s", strings.Join(roleNames(), ", "))
	}
	names = strings.Split(strings.Join(names, ","), ",")
	for _, name := range names {
		if !slices.Contains(roleNames(), name) {
			return nil, fmt.Errorf("name one or more of the roles %s; %q is not one", strings.Join(roleNames(), ", "), name)
		}
	}
	return slices.DeleteFunc(allRoles(), func(r role) bool { return !slices.Contains(names, r.name) }), nil
}
