package main

import (
	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/detectors"
)

// offlineSettings holds sections of the config file.
type offlineSettings struct {
	Detectors detectors.Config `yaml:"detectors"`
}

func defaultOfflineSettings() offlineSettings {
	return offlineSettings{Detectors: detectors.DefaultConfig()}
}

func offlineCommands(a *app) []*cobra.Command {
	return []*cobra.Command{scanCommand(a), evalCommand(a), importCommand(a)}
}
