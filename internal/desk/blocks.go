package desk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/incident"
	"github.com/chainwatch/chainwatch/internal/policy"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/schemas"
)

// Block is a step that the detectors wanted stopped or put to the user, whatever its emitter's mode. It holds no content.
type Block struct {
	// ID is the one in the message that the agent got.
	ID string `json:"id"`
	policy.Subject
	// Doubt is set if the user was to be asked.
	Doubt    bool         `json:"doubt,omitzero"`
	Reason   string       `json:"reason"`
	Received time.Time    `json:"received"`
	Session  string       `json:"session"`
	EventID  string       `json:"event_id"`
	Agent    string       `json:"agent,omitzero"`
	Kind     schemas.Kind `json:"kind"`
	Server   string       `json:"server,omitzero"`
	Tool     string       `json:"tool,omitzero"`
	// Incident is that of the step's alert, or else the session's latest.
	Incident string `json:"incident,omitzero"`
	// Lift is set while one is in force.
	Lift *policy.Lift `json:"lift,omitzero"`
}

// LiftRequest asks to let the retry of a blocked step pass.
type LiftRequest struct {
	Block string `json:"block"`
	// For is how long it lasts, such as 90m or 7d. It is a day when empty.
	For    string `json:"for,omitzero"`
	Reason string `json:"reason,omitzero"`
}

const (
	// maxBlocks is how many of a session's blocks are listed.
	maxBlocks    = 20
	maxStepBytes = 64 << 10
)

// Block finds a block by the id in its message.
func (d *Desk) Block(ctx context.Context, who auth.Token, id string) (*Block, error) {
	if !policy.ValidBlockID(id) {
		return nil, invalid("%.40q is not the id of a block, which has 32 hexadecimal digits", id)
	}
	where, _ := visible(who, "")
	where.and("endsWith(block, ?) OR endsWith(ask, ?)", id+")", id+")")
	return ask(ctx, d, func(ctx context.Context) (*Block, error) {
		found, err := d.blocks(ctx, who, where)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("block %s %w: it has expired, or is not stored yet", id, incident.ErrNotFound)
		}
		block := &found[0]
		const query = "SELECT argMax(incident, (alert = ?, received)) FROM incident_alert_log WHERE tenant = ? AND session = ?"
		return block, d.db.QueryRow(ctx, query, id, block.Tenant, block.Session).Scan(&block.Incident)
	})
}

// Blocks lists a session's latest blocks, without their incidents.
func (d *Desk) Blocks(ctx context.Context, who auth.Token, tenant, session string) ([]Block, error) {
	where, err := visible(who, tenant)
	if err != nil {
		return nil, err
	}
	where.and("session = ? AND (block != '' OR ask != '')", session)
	return ask(ctx, d, func(ctx context.Context) ([]Block, error) { return d.blocks(ctx, who, where) })
}

func (d *Desk) blocks(ctx context.Context, who auth.Token, where condition) (blocks []Block, _ error) {
	for f, err := range d.db.Findings(ctx, fmt.Sprintf("%s ORDER BY received DESC LIMIT %d", where, maxBlocks), where.args...) {
		if err != nil {
			return nil, err
		}
		reason, subject := cmp.Or(f.Block, f.Ask), policy.SubjectOf(&f)
		block := Block{
			ID: policy.BlockID(reason), Subject: subject, Doubt: f.Block == "", Reason: reason, Received: f.Received,
			Session: f.Session, EventID: f.EventID, Agent: f.Agent, Kind: f.Kind, Lift: liftFor(who, d.book.LiftOf(subject)),
		}
		if !who.Can(auth.Read) {
			block.Fingerprint = ""
		}
		if f.Step != nil {
			block.Server, block.Tool = f.Step.Server, f.Step.Tool
		}
		blocks = append(blocks, block)
	}
	return blocks, nil
}

// BlockedStep is what an admin must see before lifting a block.
type BlockedStep struct {
	// Content is the step's arguments or text. Cut says that there is more.
	Content, Cwd string
	Cut          bool
	Alerts       []incident.Entry
}

// BlockedStep returns the content of a block's step, and its alerts.
func (d *Desk) BlockedStep(ctx context.Context, who auth.Token, block *Block) (*BlockedStep, error) {
	if err := d.recordRead(ctx, who, block.Tenant, "session.read", block.Session, "block "+block.ID); err != nil {
		return nil, err
	}
	return ask(ctx, d, func(ctx context.Context) (*BlockedStep, error) {
		step := &BlockedStep{}
		for event, err := range d.db.Events(ctx, ofSession+" AND id = ?", block.Tenant, block.Session, block.EventID) {
			if err != nil {
				return nil, err
			}
			content := contentOf(&event)
			step.Content, step.Cwd, step.Cut = textcut.Clip(content, maxStepBytes), event.Cwd, len(content) > maxStepBytes
		}
		for alert, err := range d.db.Alerts(ctx, ofSession+" AND event_id = ? AND severity != 'info' ORDER BY severity, rule", block.Tenant, block.Session, block.EventID) {
			if err != nil {
				return nil, err
			}
			step.Alerts = append(step.Alerts, incident.Entry{Alert: alert})
		}
		return step, nil
	})
}

// contentOf returns all that a lift of the step would let through, whatever else the event holds.
func contentOf(e *schemas.Event) string {
	if e.Kind == schemas.KindCall {
		return string(e.Args)
	}
	parts := []string{e.Instructions, e.Text, string(e.Result), string(e.Tools)}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "\n\n")
}

// Lift lets the retry of a blocked step pass, in the name of the token.
func (d *Desk) Lift(ctx context.Context, who auth.Token, request LiftRequest) (*policy.Lift, error) {
	span, err := incident.ParseSpan(cmp.Or(request.For, "1d"))
	if err != nil {
		return nil, err
	}
	block, err := d.Block(ctx, who, request.Block)
	if err != nil {
		return nil, err
	}
	lift, err := policy.NewLift(block.Subject, block.ID, strings.TrimSpace(request.Reason), who.Name, span)
	if err != nil {
		return nil, err
	}
	if err := d.record(ctx, who, lift.Tenant, "lift.add", lift.ID, "block "+block.ID+" until "+lift.Expires.Format(time.RFC3339)); err != nil {
		return nil, err
	}
	return lift, d.book.PutLift(ctx, lift)
}

// Lifts lists lifts, the one that ends last first.
func (d *Desk) Lifts(who auth.Token, tenant string) ([]policy.Lift, error) {
	if tenant != "" && !who.Covers(tenant) {
		return nil, errForbidden
	}
	all := []policy.Lift{}
	for _, lift := range d.book.Lifts() {
		if who.Covers(lift.Tenant) && (tenant == "" || tenant == lift.Tenant) {
			all = append(all, *liftFor(who, &lift))
		}
	}
	return all, nil
}

// liftFor keeps from a role that sees no content the reason, which may quote the step, and the hashes, which would confirm a guess at it.
func liftFor(who auth.Token, lift *policy.Lift) *policy.Lift {
	if lift != nil && !who.Can(auth.Read) {
		lift.Reason, lift.Fingerprint, lift.ID = "", "", ""
	}
	return lift
}

// EndLift ends a lift now. One that has ended already stays as it is.
func (d *Desk) EndLift(ctx context.Context, who auth.Token, id string) (*policy.Lift, error) {
	if err := d.book.Sync(ctx); err != nil {
		return nil, err
	}
	lift := d.book.Lift(id)
	if lift == nil || !who.Covers(lift.Tenant) {
		return nil, fmt.Errorf("lift %.40q %w", id, incident.ErrNotFound)
	}
	if !lift.InForce() {
		return lift, nil
	}
	if err := d.record(ctx, who, lift.Tenant, "lift.end", lift.ID, ""); err != nil {
		return nil, err
	}
	lift.Expires, lift.EndedBy = time.Now().UTC(), who.Name
	return lift, d.book.PutLift(ctx, lift)
}
