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

// The kinds of the markers that stand for a search's secrets: one with a key's shape, and one that could be any word.
const (
	secretKind = "secret"
	wordKind   = "word"
)

func marker(kind, fingerprint string) string {
	return redact.Marker{Kind: kind, Fingerprint: fingerprint}.String()
}

func markers(kind string, fingerprints []string) string {
	slices.Sort(fingerprints)
	return strings.Join(each(slices.Compact(fingerprints), func(fingerprint string) string { return marker(kind, fingerprint) }), " ")
}

// secretsIn returns the fingerprints of what has a secret's shape in a text. If nothing has, bare has those of the whole text that an event holds,
// since a password looks like any word. Each tenant has its own fingerprints, and "" stands for all. ClickHouse gets only fingerprints.
func (d *Desk) secretsIn(ctx context.Context, tenant, text string) (shaped, bare []string, err error) {
	tenants := []string{cmp.Or(tenant, schemas.DefaultTenant)}
	if tenant == "" {
		others, err := d.db.Tenants(ctx)
		if err != nil {
			return nil, nil, err
		}
		tenants = append(tenants, slices.DeleteFunc(others, func(name string) bool { return name == schemas.DefaultTenant })...)
	}
	var fingerprints []string
	for i, name := range tenants {
		redactor := d.tokens.Redactor(name)
		fingerprints = append(fingerprints, redactor.Fingerprint(name, text), redactor.Fingerprint(name, unquote(text)))
		for m := range redact.Markers(redactor.Text(name, text)) {
			if strings.Contains(text, m.Fingerprint) {
				continue
			}
			if fingerprints = append(fingerprints, m.Fingerprint); i == 0 {
				shaped = append(shaped, m.Fingerprint)
			}
		}
	}
	known, err := d.db.KnownSecrets(ctx, tenant, fingerprints)
	switch {
	case len(shaped) == 0:
		return nil, known, err
	case len(known) == 0:
		return shaped, nil, err
	}
	return known, nil, err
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
