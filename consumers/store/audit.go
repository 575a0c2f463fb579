package store

import (
	"context"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/chainwatch/chainwatch/internal/audit"
	"github.com/chainwatch/chainwatch/internal/bus"
)

func (s *Store) copyAudit(ctx context.Context) error {
	return newCopier(s, audit.Topic, decodeAudit, s.db.InsertAudit).run(ctx)
}

func decodeAudit(r bus.Record) (e audit.Entry, received time.Time, err error) {
	err = json.Unmarshal(r.Value, &e)
	return e, e.Time, err
}
