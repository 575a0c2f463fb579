package clickhouse

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/schemas"
)

// insertTargets stores the targets of those findings that have any. Storing them again is harmless.
func (db *DB) insertTargets(ctx context.Context, findings []Logged[schemas.Finding]) error {
	var some []Logged[*schemas.Finding]
	for i := range findings {
		if f := &findings[i].Record; f.Targets != nil && (f.Kind == schemas.KindCall || len(f.Targets.Secrets) > 0) {
			some = append(some, Logged[*schemas.Finding]{Record: f})
		}
	}
	return insert(ctx, db, "target_log", &targetRow{}, some)
}

type targetRow struct {
	schemas.Finding
	targets      schemas.Targets
	server, tool string
	keys         []uint64
}

func (r *targetRow) columns() []column {
	return []column{
		{"tenant", &r.Tenant}, {"session", &r.Session}, {"event_id", &r.EventID}, {"kind", (*string)(&r.Kind)},
		{"time", &r.Time}, {"received", &r.Received}, {"agent", &r.Agent}, {"host", &r.Host}, {"user", &r.User},
		{"server", &r.server}, {"tool", &r.tool}, {"effect", &r.targets.Effect}, {"destinations", &r.targets.Destinations},
		{"paths", &r.targets.Paths}, {"secrets", &r.targets.Secrets}, {"cut", &r.targets.Cut}, {"keys", &r.keys},
	}
}

func (r *targetRow) set(logged Logged[*schemas.Finding]) error {
	f := logged.Record
	*r = targetRow{Finding: *f, targets: *f.Targets}
	r.Time, r.Received = storableTimes(f.Time, f.Received)
	if f.Step != nil {
		r.server, r.tool = f.Step.Server, f.Step.Tool
	}
	for _, destination := range r.targets.Destinations {
		r.keys = appendDestinationKeys(r.keys, destination)
	}
	for _, path := range r.targets.Paths {
		r.keys = appendPathKeys(r.keys, path)
	}
	slices.Sort(r.keys)
	r.keys = slices.Compact(r.keys)
	return nil
}

// Keys are stored, so neither these seeds nor the hash can change.
const (
	destinationSeed = 1
	pathSeed        = 2
)

// appendDestinationKeys makes a destination known by its host, the domains above that, and each start of its URL.
func appendDestinationKeys(keys []uint64, destination string) []uint64 {
	destination = strings.ToLower(destination)
	keys = appendStarts(keys, destination, "/?&", destinationSeed)
	host := destination
	if end := strings.IndexAny(host, "/?"); end >= 0 {
		host = host[:end]
	}
	for host = host[strings.LastIndexByte(host, '@')+1:]; strings.Contains(host, "."); _, host, _ = strings.Cut(host, ".") {
		if keys = append(keys, xxh3.HashStringSeed(host, destinationSeed)); strings.Trim(host, "0123456789.") == "" {
			break // An IP address has no domains above it.
		}
	}
	return keys
}

// appendPathKeys makes a path known by the folders above it, and by each name and pair of names in it.
func appendPathKeys(keys []uint64, path string) []uint64 {
	path = strings.ToLower(path)
	keys = appendStarts(keys, path, "/", pathSeed)
	for name := range strings.SplitSeq(path, "/") {
		keys = append(keys, xxh3.HashStringSeed(name, pathSeed))
	}
	return appendPairs(keys, path)
}

// appendStarts adds the keys of a text, and of what comes before each separator.
func appendStarts(keys []uint64, text, separators string, seed uint64) []uint64 {
	for i := range len(text) {
		if strings.IndexByte(separators, text[i]) >= 0 {
			keys = append(keys, xxh3.HashStringSeed(text[:max(i, 1)], seed))
		}
	}
	return append(keys, xxh3.HashStringSeed(text, seed))
}

// appendPairs adds a key for each two names that follow each other in a path.
func appendPairs(keys []uint64, path string) []uint64 {
	for {
		first, rest, found := strings.Cut(path, "/")
		if !found {
			return keys
		}
		second, _, _ := strings.Cut(rest, "/")
		keys, path = append(keys, xxh3.HashStringSeed(path[:len(first)+1+len(second)], pathSeed)), rest
	}
}

// soughtKeys returns the keys of each destination and path that is searched for. A row matches if it has all the keys of one.
func soughtKeys(t schemas.Targets) (sets [][]uint64) {
	for _, destination := range t.Destinations {
		sets = append(sets, []uint64{xxh3.HashStringSeed(strings.ToLower(destination), destinationSeed)})
	}
	for _, path := range t.Paths {
		if path = strings.ToLower(path); strings.IndexAny(path, "/~") > 0 && strings.Contains(path, "/") {
			sets = append(sets, appendPairs(nil, path))
		} else {
			sets = append(sets, []uint64{xxh3.HashStringSeed(path, pathSeed)})
		}
	}
	return sets
}

// matchingTarget returns the first of a call's targets that is searched for.
func matchingTarget(sought schemas.Targets, destinations, paths []string) (field, value string) {
	sets := soughtKeys(sought)
	matches := func(keys []uint64) bool {
		return slices.ContainsFunc(sets, func(set []uint64) bool { return slices.Contains(keys, set[len(set)-1]) })
	}
	for _, destination := range destinations {
		if matches(appendDestinationKeys(nil, destination)) {
			return "destination", destination
		}
	}
	for _, path := range paths {
		if matches(appendPathKeys(nil, path)) {
			return "path", path
		}
	}
	return "path", ""
}

// Tenants lists those that have targets.
func (db *DB) Tenants(ctx context.Context) (tenants []string, err error) {
	err = db.QueryRow(ctx, "SELECT groupArray(toString(tenant)) FROM (SELECT tenant FROM target_log GROUP BY tenant)").Scan(&tenants)
	return tenants, err
}

// KnownSecrets returns those of some fingerprints that an event holds. An empty tenant stands for all.
func (db *DB) KnownSecrets(ctx context.Context, tenant string, fingerprints []string) (known []string, err error) {
	query := fmt.Sprintf("WITH [%s] AS sought SELECT groupUniqArrayArray(arrayIntersect(secrets, sought)) FROM target_log WHERE %s AND hasAny(secrets, sought)",
		literals(fingerprints), (&Search{Tenant: tenant}).tenantTerm())
	err = db.QueryRow(withLongLists(ctx), query).Scan(&known)
	return known, err
}
