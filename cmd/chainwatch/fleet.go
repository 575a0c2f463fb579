package main

import (
	"context"

	"github.com/chainwatch/chainwatch/consumers/fleet"
	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/detectors"
)

func buildFleet(_ context.Context, p *process) (loop, error) {
	engine, err := detectors.New(p.settings.Detectors)
	if err != nil {
		return nil, err
	}
	f := fleet.Fleet{
		Config: p.settings.Worker.Config, Bus: p.bus, Engine: engine, Workers: worker.Group, Store: store.Group,
		Log: p.log.With().Str("role", "fleet").Logger(), Metrics: p.metrics,
	}
	if p.settings.ClickHouse.DSN == "" {
		f.Log.Warn().Msg("clickhouse.dsn is not set, so history is not searched for earlier victims")
	} else if f.DB, err = p.database(); err != nil {
		return nil, err
	}
	return f.Run, nil
}
