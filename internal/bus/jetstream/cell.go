package jetstream

import (
	"context"
	"errors"

	js "github.com/nats-io/nats.go/jetstream"
)

// Leases, commits and states are cells: subjects of a stream that keeps only the
// last message of each. That is how a NATS key-value bucket is made, but a
// bucket lets a stale replica answer reads, and these must come from the leader.

var errConflict = errors.New("changed by someone else")

func (c *client) cellStream(name string) js.StreamConfig {
	return js.StreamConfig{
		Name: c.Prefix + "-" + name, Subjects: []string{c.Prefix + "." + name + ".>"},
		Storage: js.FileStorage, MaxMsgsPerSubject: 1,
	}
}

// readCell returns revision 0 for a cell that does not exist.
func (c *client) readCell(ctx context.Context, stream js.Stream, subject string) (value []byte, revision uint64, err error) {
	ctx, cancel := c.whileConnected(ctx)
	defer cancel()
	message, err := insist(ctx, func(ctx context.Context) (*js.RawStreamMsg, error) { return stream.GetLastMsgForSubject(ctx, subject) })
	if errors.Is(err, js.ErrMsgNotFound) {
		return nil, 0, nil
	}
	if err != nil {
		return nil, 0, explain(ctx, err)
	}
	return message.Data, message.Sequence, nil
}

// swapCell writes a cell if it still has that revision, and returns the new one.
func (c *client) swapCell(ctx context.Context, subject string, value []byte, revision uint64) (uint64, error) {
	ctx, cancel := c.whileConnected(ctx)
	defer cancel()
	ack, err := c.js.Publish(ctx, subject, value, js.WithExpectLastSequencePerSubject(revision))
	// A cluster answers with the second code while another write to the subject is in flight.
	const wrongSequenceInFlight = 10164
	if api := new(js.APIError); errors.As(err, &api) &&
		(api.ErrorCode == js.JSErrCodeStreamWrongLastSequence || api.ErrorCode == wrongSequenceInFlight) {
		return revision, errConflict
	}
	if err != nil {
		return revision, explain(ctx, err)
	}
	return ack.Sequence, nil
}
