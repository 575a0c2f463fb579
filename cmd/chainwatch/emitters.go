package main

import (
	"context"

	"github.com/spf13/cobra"
)

func emitterCommands(*app) []*cobra.Command { return nil }

func (p *process) wireCoverage(ctx context.Context) error { return nil }
