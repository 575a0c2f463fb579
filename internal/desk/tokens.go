package desk

import "context"

type tokenState struct{}

func (d *Desk) openTokens(context.Context) error { return nil }
