package main

import "github.com/spf13/cobra"

func gradeCommands(*app) []*cobra.Command { return nil }
