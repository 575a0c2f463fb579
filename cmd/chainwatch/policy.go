package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/policy"
)

func policyCommands(*app) []*cobra.Command { return nil }

func (p *process) wirePolicy(ctx context.Context) error {
	if !p.runs["collector"] {
		return nil
	}
	book, err := policy.Open(ctx, p.bus, p.log)
	p.mux.Handle("GET /v1/policy", p.tokens.Require(auth.Emit, book))
	return err
}
