package main

import (
	"context"
)

func (p *process) wireTokens(ctx context.Context) error { return nil }
