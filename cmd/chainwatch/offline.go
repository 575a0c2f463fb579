package main

import "github.com/spf13/cobra"

// offlineSettings holds sections of the config file.
type offlineSettings struct{}

func defaultOfflineSettings() offlineSettings { return offlineSettings{} }

func offlineCommands(*app) []*cobra.Command { return nil }
