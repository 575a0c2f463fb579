package desk

import "context"

type emitterState struct{}

func (d *Desk) openEmitters(context.Context) error { return nil }
