package main

import "github.com/spf13/cobra"

func serverCommands(*app) []*cobra.Command { return nil }

func clientCommands(*app) []*cobra.Command { return nil }
