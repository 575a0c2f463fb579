package main

import (
	"context"

	"github.com/spf13/cobra"
)

func auditCommands(*app) []*cobra.Command { return nil }

func (p *process) wireAudit(ctx context.Context) error { return nil }
