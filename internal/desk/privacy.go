package desk

import "context"

type privacyState struct{}

func (d *Desk) openPrivacy(context.Context) error { return nil }
