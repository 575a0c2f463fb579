package main

import (
	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/consumers/rulebook"
	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/internal/model"
)

// offlineSettings holds sections of the config file.
type offlineSettings struct {
	Detectors detectors.Config `yaml:"detectors"`
	Rules     rulebook.Config  `yaml:"rules"`
	Simulate  simulateConfig   `yaml:"simulate"`
}

func defaultOfflineSettings() offlineSettings {
	return offlineSettings{Detectors: detectors.DefaultConfig(), Rules: rulebook.DefaultConfig(), Simulate: simulateConfig{Model: model.DefaultConfig()}}
}

func offlineCommands(a *app) []*cobra.Command {
	return []*cobra.Command{scanCommand(a), rulesCommand(a), evalCommand(a), importCommand(a), benchCommand(a), simulateCommand(a)}
}
