package main

import (
	"context"
	"strings"

	"github.com/chainwatch/chainwatch/consumers/fleet"
	stage "github.com/chainwatch/chainwatch/consumers/incident"
	"github.com/chainwatch/chainwatch/consumers/store"
	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/internal/repair"
	"github.com/chainwatch/chainwatch/internal/signin"
)

// repair deals with damage to what the process embeds, and repeats the reports that still stand.
func (p *process) repair(ctx context.Context) error {
	system := repair.System{
		Bus: p.bus, DB: p.db, Dir: string(p.dir), Log: p.log, Prefix: p.settings.Bus.Prefix,
		Workers: worker.Group, Sorter: stage.SorterGroup, Store: store.Group,
		Tables: []string{
			bus.RepairTable, auth.TokenTable, auth.SecretTable, auth.UseTable, incident.SuppressionTable, fleet.IndicatorTable,
			policy.Table, policy.LiftTable, signin.Table, bus.ErasureTable,
		},
	}
	for _, watch := range watchedGroups(p.settings) {
		system.Groups = append(system.Groups, watch.Group)
	}
	var losses []bus.Loss
	if p.broker != nil {
		var blind bool
		losses, blind = p.broker.Losses()
		if err := system.Broker(ctx, losses, blind); err != nil {
			return err
		}
		if err := p.broker.Repaired(); err != nil {
			return err
		}
		keepCopies, err := system.KeepCopies(ctx)
		if err != nil {
			return err
		}
		p.loops = append(p.loops, keepCopies)
	}
	if p.engine != nil {
		if err := system.ClickHouse(ctx, losses); err != nil {
			return err
		}
		p.loops = append(p.loops, system.WatchClickHouse)
	}
	damage, err := p.bus.Damage(ctx)
	if len(damage) > 0 {
		p.log.Warn().Int("reports", len(damage)).Msg("there is damage that nobody has acknowledged: see chainwatch status")
	}
	return err
}

// checkTokenFile does not replace a token that it cannot read, since copies of it may be in use.
func (p *process) checkTokenFile(ctx context.Context) error {
	text, err := p.dir.Token()
	if err != nil {
		p.log.Warn().Err(err).Msg("if the admin token is lost, `chainwatch token rotate` makes a new one")
		return nil
	}
	if _, key, _ := strings.Cut(text, "."); len(key) >= len(p.tokens.RedactionKey("")) {
		return nil
	}
	return p.bus.ReportDamage(ctx, bus.Damage{
		What: "The file token was cut short", Lost: "this copy of the first admin token", Remedy: "Make a new one with chainwatch token rotate",
	})
}
