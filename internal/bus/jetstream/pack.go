package jetstream

import (
	"encoding/binary"
	"time"

	"github.com/chainwatch/chainwatch/internal/bus/broker"
)

// The entries of one Append travel in one NATS message. Separate messages in
// flight together could fail one by one, and a resend would then break their order.
//
// A message is packMark and then, for each entry, a byte that is 1 if it is
// indirect, and its key and value, each after its length as a varint.
// A message that is not of that form is one entry with no key.
const packMark = 1

// An offset is a message's sequence and an entry's place in it. Places are
// counted so that the last entry has the last one: the offset after it is then
// the start of the next message, and commits and bounds need no more to agree.
func offsetOf(sequence uint64) int64 { return int64(sequence) * broker.MaxEntries }

func sequenceOf(offset int64) uint64 { return uint64(max(1, offset/broker.MaxEntries)) }

func pack(entries []broker.Entry) []byte {
	size := 1
	for _, e := range entries {
		size += len(e.Key) + len(e.Value) + 7
	}
	data := append(make([]byte, 0, size), packMark)
	for _, e := range entries {
		flag := byte(0)
		if e.Indirect {
			flag = 1
		}
		data = append(binary.AppendUvarint(append(data, flag), uint64(len(e.Key))), e.Key...)
		data = append(binary.AppendUvarint(data, uint64(len(e.Value))), e.Value...)
	}
	return data
}

// unpack returns at least one entry.
func unpack(data []byte, sequence uint64, stored time.Time) []broker.Entry {
	entries := parse(data)
	if entries == nil {
		entries = []broker.Entry{{Value: data}}
	}
	for i := range entries {
		entries[i].Offset, entries[i].Time = offsetOf(sequence+1)-int64(len(entries)-i), stored
	}
	return entries
}

func parse(data []byte) (entries []broker.Entry) {
	if len(data) == 0 || data[0] != packMark {
		return nil
	}
	for rest := data[1:]; len(rest) > 0; {
		key, afterKey, keyOK := field(rest[1:])
		value, afterValue, valueOK := field(afterKey)
		if !keyOK || !valueOK || len(entries) == broker.MaxEntries {
			return nil
		}
		entries = append(entries, broker.Entry{Key: string(key), Value: value, Indirect: rest[0] == 1})
		rest = afterValue
	}
	return entries
}

func field(data []byte) (value, rest []byte, ok bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, nil, false
	}
	end := n + int(length)
	return data[n:end:end], data[end:], true
}
