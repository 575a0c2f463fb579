package clickhouse

import "context"

// Activity counts what was stored in the last hour, over all tenants.
type Activity struct {
	Events   uint64 `json:"events"`
	Sessions uint64 `json:"sessions"`
	Critical uint64 `json:"critical"`
	Warnings uint64 `json:"warnings"`
	// Bytes is the size on disk of all that is stored.
	Bytes uint64 `json:"bytes"`
}

// Activity reads the counts.
func (db *DB) Activity(ctx context.Context) (*Activity, error) {
	const query = `SELECT * FROM
		(SELECT count() AS events, uniqExact(cityHash64(tenant, session)) AS sessions FROM findings WHERE received > now() - INTERVAL 1 HOUR) AS f,
		(SELECT countIf(severity = 'critical') AS critical, countIf(severity = 'warning') AS warnings FROM alerts
			WHERE severity != 'info' AND received > now() - INTERVAL 1 HOUR) AS a,
		(SELECT sum(coalesce(total_bytes, 0)) AS bytes FROM system.tables WHERE database = currentDatabase()) AS t`
	var a Activity
	if err := db.QueryRow(ctx, query).Scan(&a.Events, &a.Sessions, &a.Critical, &a.Warnings, &a.Bytes); err != nil {
		return nil, plainError(err)
	}
	return &a, nil
}
