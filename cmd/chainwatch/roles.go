package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/consumers/fleet"
	stage "github.com/chainwatch/chainwatch/consumers/incident"
	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/producers/collector"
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
	return slices.Concat(
		[]role{{"collector", "takes events over HTTP and OTLP", buildCollector}},
		workerRoles(),
		[]role{{"fleet", "looks across sessions, and searches history for earlier victims", buildFleet}},
		[]role{judgeRole()},
		[]role{{"store", "copies events, findings and control data into ClickHouse", buildStore}},
		oncallRoles())
}

// pipelineGroups lists the consumers that an event passes on its way to ClickHouse, in that order.
func pipelineGroups() []bus.Group {
	return []bus.Group{
		{Topic: bus.Events, Name: worker.Group},
		{Topic: bus.Sightings, Name: fleet.Group},
		{Topic: bus.Events, Name: store.Group},
		{Topic: bus.Findings, Name: store.Group},
		{Topic: bus.Findings, Name: stage.SorterGroup},
		{Topic: bus.Cases, Name: stage.KeeperGroup},
		{Topic: bus.Incidents, Name: store.Group},
	}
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
	c.Mount(p.mux)
	p.loops = append(p.loops, c.MountOTLP(p.mux, p.settings.OTLP).Run)
	return func(ctx context.Context) error {
		c.WatchLag(ctx, worker.Group)
		return nil
	}, nil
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
	suppressions, err := p.bus.Table(ctx, incident.SuppressionTable)
	s.Mirror(incident.SuppressionTable, suppressions)
	return s.Run, err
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
