package main

import "github.com/spf13/cobra"

func trainCommands(*app) []*cobra.Command { return nil }
