package desk

import "context"

type policyState struct{}

func (d *Desk) openPolicies(context.Context) error { return nil }
