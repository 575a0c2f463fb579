package main

import "github.com/spf13/cobra"

// oncallSettings holds sections of the config file.
type oncallSettings struct{}

func defaultOncallSettings() oncallSettings { return oncallSettings{} }

func oncallRoles() []role { return nil }

func oncallCommands(*app) []*cobra.Command { return nil }
