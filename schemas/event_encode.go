package schemas

import (
	"errors"
	"maps"
	"slices"
	"strconv"
	"time"
)

// MarshalJSON writes the event with its unknown fields.
func (e Event) MarshalJSON() ([]byte, error) { return e.AppendJSON(nil), nil }

// AppendJSON appends the event as one line of valid JSON, without a newline.
// Args, Result or Tools that hold broken or too deeply nested JSON are written as a string.
func (e *Event) AppendJSON(dst []byte) []byte {
	dst = slices.Grow(dst, 384+len(e.Text)+len(e.Args)+len(e.Result)+len(e.Tools))
	o := append(object(dst), '{')
	if e.V != 0 {
		o = append(strconv.AppendInt(o.name("v"), int64(e.V), 10), ',')
	}
	o = o.text("session", e.Session).stamp(e).text("kind", string(e.Kind)).text("id", e.ID).
		time("time", e.Time).time("received", e.Received).text("tenant", e.Tenant).
		text("agent", e.Agent).text("host", e.Host).text("user", e.User).text("cwd", e.Cwd).
		text("source", e.Source).text("subagent", e.Subagent).text("parent_session", e.ParentSession)
	if e.Seq != 0 {
		o = append(strconv.AppendInt(o.name("seq"), e.Seq, 10), ',')
	}
	o = o.text("text", e.Text).text("origin", e.Origin).text("call_id", e.CallID).
		text("server", e.Server).text("server_id", e.ServerID).text("tool", e.Tool).
		json("args", e.Args).json("result", e.Result).flag("is_error", e.IsError).text("outcome", e.Outcome).
		json("tools", e.Tools).text("instructions", e.Instructions).flag("truncated", e.Truncated)
	if len(e.Attrs) > 0 {
		o = append(o.name("attrs"), '{')
		for _, name := range slices.Sorted(maps.Keys(e.Attrs)) {
			o = append(appendQuoted(o.name(name), []byte(e.Attrs[name])), ',')
		}
		o = append(o.end(), ',')
	}
	if len(e.Extra) > 0 {
		for _, name := range slices.Sorted(maps.Keys(e.Extra)) {
			if unknownField(name) {
				o = o.json(e.extraName(name), e.Extra[name])
			}
		}
	}
	return o.end()
}

// unknownField keeps an entry of Extra from overriding a real field, such as the tenant.
func unknownField(name string) bool {
	var probe Event
	return errors.Is(probe.set([]byte(name), field{raw: []byte("null")}, 0), errUnknownField)
}

// object is a JSON object being written. Each member is followed by a comma, and empty ones are left out.
type object []byte

func (o object) name(name string) object { return append(appendQuoted(o, []byte(name)), ':') }

func (o object) end() object {
	if o[len(o)-1] == ',' {
		o = o[:len(o)-1]
	}
	return append(o, '}')
}

func (o object) text(name, value string) object {
	if value == "" {
		return o
	}
	return append(appendQuoted(o.name(name), []byte(value)), ',')
}

func (o object) flag(name string, value bool) object {
	if !value {
		return o
	}
	return append(o.name(name), "true,"...)
}

func (o object) time(name string, value time.Time) object {
	if value = value.UTC(); value.IsZero() || value.Year() < 1 || value.Year() > 9999 {
		return o
	}
	return append(value.AppendFormat(append(o.name(name), '"'), time.RFC3339Nano), '"', ',')
}

func (o object) json(name string, value []byte) object {
	if len(value) == 0 {
		return o
	}
	s := scanner{data: validUTF8(value)}
	raw, err := s.take(1)
	switch {
	case err != nil || s.finish() != nil:
		o = appendQuoted(o.name(name), value)
	case s.irregular:
		o = appendCanonical(o.name(name), raw)
	default:
		o = append(o.name(name), raw...)
	}
	return append(o, ',')
}
