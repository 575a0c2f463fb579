package analysis

import (
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// RedactQuotes removes the secrets from what an alert quotes, which may come from text that the detectors decoded.
func RedactQuotes(e schemas.Evidence) schemas.Evidence {
	if e.Text != "" || e.Value != "" {
		// A reason may repeat the value.
		e.Text, e.Value, e.Reason = redact.Decoded(e.Text), redact.Decoded(e.Value), redact.Decoded(e.Reason)
	}
	return e
}
