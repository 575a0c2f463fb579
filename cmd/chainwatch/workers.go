package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/rulebook"
	"github.com/chainwatch/chainwatch/consumers/worker"
	"github.com/chainwatch/chainwatch/detectors"
)

// workerSettings holds sections of the config file.
type workerSettings struct {
	Worker worker.Config `yaml:"worker"`
}

func defaultWorkerSettings() workerSettings { return workerSettings{Worker: worker.DefaultConfig()} }

func workerRoles() []role {
	return []role{{name: "worker", summary: "runs the detectors on its share of the sessions", build: buildWorker}}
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

func workerCommands(a *app) []*cobra.Command { return []*cobra.Command{deadLetterCommand(a)} }
