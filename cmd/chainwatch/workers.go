package main

import "github.com/spf13/cobra"

// workerSettings holds sections of the config file.
type workerSettings struct{}

func defaultWorkerSettings() workerSettings { return workerSettings{} }

func workerRoles() []role { return nil }

func workerCommands(*app) []*cobra.Command { return nil }
