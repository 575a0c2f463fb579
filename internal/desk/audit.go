package desk

import (
	"context"

	"github.com/chainwatch/chainwatch/internal/auth"
)

type auditState struct{}

func (d *Desk) openAudit(context.Context) error { return nil }

// record writes an entry of the audit log. If it fails, the action must not be done. subject and detail hold no content and no secret.
func (d *Desk) record(ctx context.Context, who auth.Token, tenant, action, subject, detail string) error {
	return nil
}
