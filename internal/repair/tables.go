package repair

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/disk"
	"github.com/chainwatch/chainwatch/internal/pause"
)

// tableCopy is a file that holds a table as it was before the offset Next.
type tableCopy struct {
	Next int64             `json:"next"`
	Rows map[string][]byte `json:"rows"`
}

func (s System) copyPath(table string) string {
	return filepath.Join(s.Dir, "control", s.Prefix+"-"+table+".json")
}

func (s System) readCopy(table string) (c tableCopy, err error) {
	text, err := os.ReadFile(s.copyPath(table))
	if err == nil {
		err = json.Unmarshal(text, &c)
	}
	if err != nil {
		return tableCopy{}, err
	}
	return c, nil
}

// KeepCopies writes each table to a file whenever it changes, until ctx ends. Call it only after Broker.
func (s System) KeepCopies(ctx context.Context) (loop func(context.Context) error, err error) {
	tables := map[string]*bus.Table{}
	for _, name := range s.Tables {
		if tables[name], err = s.Bus.Table(ctx, name); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context) error {
		var all sync.WaitGroup
		for name, table := range tables {
			all.Go(func() { s.keepCopy(ctx, name, table) })
		}
		all.Wait()
		return nil
	}, nil
}

func (s System) keepCopy(ctx context.Context, name string, table *bus.Table) {
	for written, failing := int64(-1), false; ; {
		changed, last, started := table.Changed(), ctx.Err() != nil, time.Now()
		var c tableCopy
		var err error
		if c.Rows, c.Next = table.Snapshot(); c.Next != written {
			text, _ := json.Marshal(c)
			if err = disk.WriteFile(s.copyPath(name), text); err == nil {
				written = c.Next
			} else if !failing {
				s.Log.Warn().Err(err).Str("table", name).Msg("cannot write the copy of control data; trying again")
			}
		}
		if failing = err != nil; last {
			return
		}
		if failing {
			pause.For(ctx, time.Second)
			continue
		}
		// A large table that changes all the time takes a tenth of a core at most.
		if len(c.Rows) > 1000 {
			pause.For(ctx, 9*time.Since(started))
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}

func (s System) tables(ctx context.Context, losses []bus.Loss, blind bool) error {
	// The reports go into the table of repairs, so that must be restored before the first is made.
	var reports []bus.Damage
	for _, name := range s.Tables {
		table, err := s.Bus.Table(ctx, name)
		if err != nil {
			return err
		}
		saved, unread := s.readCopy(name)
		_, end := table.Snapshot()
		at := slices.IndexFunc(losses, func(l bus.Loss) bool { of, ok := l.Table(); return ok && of == name })
		switch {
		case at >= 0:
			end = losses[at].End
		case saved.Next > end:
			// The copy is written sooner than the ledger.
			err = s.Bus.Mend(ctx, bus.Loss{Log: "table-" + name, End: saved.Next})
		case blind && unread != nil && !errors.Is(unread, fs.ErrNotExist):
			// Nothing is left to vouch for the table.
		default:
			continue
		}
		if err != nil {
			return err
		}
		report, err := s.restore(ctx, name, table, saved, unread == nil && saved.Next >= end)
		if err != nil {
			return err
		}
		reports = append(reports, report)
	}
	for _, report := range reports {
		if err := s.Bus.ReportDamage(ctx, report); err != nil {
			return err
		}
	}
	return nil
}

// restore makes a table equal to a current copy. From an older one it only adds the rows that are missing.
func (s System) restore(ctx context.Context, name string, table *bus.Table, saved tableCopy, current bool) (bus.Damage, error) {
	damage := bus.Damage{What: "The table " + name + " was damaged", Repair: "It is restored from its copy"}
	if saved.Rows == nil && s.DB != nil && name != auth.TokenTable {
		saved.Rows, _ = s.DB.Control(ctx, name) // Without it, the report below still holds.
	}
	for key, value := range saved.Rows {
		if now, has := table.Get(key); !has || current && !bytes.Equal(now, value) {
			if err := table.Put(ctx, key, value); err != nil {
				return damage, err
			}
		}
	}
	if current {
		for key := range table.All() {
			if saved.Rows[key] == nil {
				if err := table.Delete(ctx, key); err != nil {
					return damage, err
				}
			}
		}
		return damage, nil
	}
	damage.What += ", and has no current copy"
	damage.Repair, damage.Lost, damage.Remedy = "", "its latest changes, or all of it", fromBackup
	if len(saved.Rows) > 0 {
		damage.Repair, damage.Lost, damage.Remedy = "It is filled from an earlier copy", "its latest changes", "Check those, and make them again"
	}
	switch name {
	case auth.TokenTable:
		damage.Repair = "Every token is revoked, because a revocation may be among what is lost. The file token has a new admin token"
		damage.Lost, damage.Remedy = "all tokens", "Issue new ones with chainwatch token create"
		return damage, auth.RevokeAll(ctx, table)
	case auth.SecretTable:
		if len(table.All()) == 0 {
			damage.Repair, damage.Lost = "A new redaction key is made", "the redaction key, so a secret's new fingerprints differ from its stored ones"
			damage.Remedy = "Give emitters new tokens, which carry the new key"
		} else {
			damage.Repair, damage.Lost, damage.Remedy = "The redaction key is whole", "", ""
		}
	}
	return damage, nil
}
