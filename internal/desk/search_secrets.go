package desk

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

// withoutSecrets copies the parameters that are set, with a marker for whatever looks like a secret.
func (d *Desk) withoutSecrets(tenant string, filter url.Values) url.Values {
	tenant = cmp.Or(tenant, schemas.DefaultTenant)
	clean := url.Values{}
	for name := range filter {
		value := filter.Get(name)
		if slices.Contains(termParameters(), name) {
			value = strings.TrimSpace(value)
		}
		if name != "after" && name != "tenant" {
			value = d.tokens.Redactor(tenant).Text(tenant, value)
		}
		if value != "" {
			clean.Set(name, value)
		}
	}
	return clean
}

// markersOf returns the markers that stand for the secrets in a text, or "" if it has none. Each tenant has its own, and "" stands for all.
// A password looks like any word, so the text also counts as a secret if an event holds its fingerprint. ClickHouse gets only fingerprints.
func (d *Desk) markersOf(ctx context.Context, tenant, text string) (_ string, err error) {
	tenants := []string{cmp.Or(tenant, schemas.DefaultTenant)}
	if tenant == "" {
		others, err := d.db.Tenants(ctx)
		if err != nil {
			return "", err
		}
		tenants = append(tenants, slices.DeleteFunc(others, func(name string) bool { return name == schemas.DefaultTenant })...)
	}
	var fingerprints, recognised []string
	for i, name := range tenants {
		redactor := d.tokens.Redactor(name)
		fingerprints = append(fingerprints, redactor.Fingerprint(name, text))
		for m := range redact.Markers(redactor.Text(name, text)) {
			if strings.Contains(text, m.Fingerprint) {
				continue
			}
			if fingerprints = append(fingerprints, m.Fingerprint); i == 0 {
				recognised = append(recognised, m.Fingerprint)
			}
		}
	}
	known, err := d.db.KnownSecrets(ctx, tenant, fingerprints)
	if len(known) == 0 {
		known = recognised
	}
	slices.Sort(known)
	return strings.Join(each(slices.Compact(known), marker), " "), err
}

// onlyMarkers returns the fingerprints in a text that holds markers and nothing else.
func onlyMarkers(text string) (fingerprints []string) {
	for word := range strings.FieldsSeq(text) {
		markers := slices.Collect(redact.Markers(word))
		if len(markers) != 1 || markers[0].End-markers[0].Start != len(word) {
			return nil
		}
		fingerprints = append(fingerprints, markers[0].Fingerprint)
	}
	return fingerprints
}
