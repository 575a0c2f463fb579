package main

import (
	"context"

	"github.com/spf13/cobra"
)

func privacyCommands(*app) []*cobra.Command { return nil }

func (p *process) wirePrivacy(ctx context.Context) error { return nil }
