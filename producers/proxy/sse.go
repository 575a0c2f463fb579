package proxy

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
)

// eventStream is a stream of server-sent events on its way to a client.
type eventStream struct {
	conv conversation
	// to takes whole events, from any goroutine.
	to io.Writer
}

// follow makes the response's events pass through the tap, one at a time.
func (g *gateway) follow(response *http.Response, r *http.Request, conv conversation, reading *sync.WaitGroup) {
	source := response.Body
	reader, writer := io.Pipe()
	response.Body = &pipedBody{reader, source}
	response.Header.Del("Content-Length")
	stream := &eventStream{conv: conv, to: writer}
	reading.Go(func() {
		var endpoint string
		err := copyEvents(writer, source, func(name, data string) string {
			if name != "endpoint" {
				return g.tap.fromServer(conv, data)
			}
			address := g.local(data)
			if target, err := r.URL.Parse(address); err == nil {
				g.streams.CompareAndDelete(endpoint, stream)
				endpoint = target.RequestURI()
				g.streams.Store(endpoint, stream)
			}
			if address == data {
				return ""
			}
			return address
		})
		g.streams.CompareAndDelete(endpoint, stream)
		writer.CloseWithError(err)
	})
}

// pipedBody hangs up on the server when the client is done.
type pipedBody struct {
	*io.PipeReader
	source io.Closer
}

func (b *pipedBody) Close() error { return errors.Join(b.PipeReader.Close(), b.source.Close()) }

// copyEvents writes each event as soon as it is whole. Its bytes are kept
// unless inspect returns other data for it.
func copyEvents(to io.Writer, from io.Reader, inspect func(name, data string) string) error {
	lines := eventLines{reader: bufio.NewReaderSize(from, 32<<10)}
	var event sseEvent
	for {
		raw, line, err := lines.next()
		event.raw.WriteString(raw)
		if err == nil && line != "" && event.add(line) {
			continue
		}
		if text := event.render(inspect); text != "" {
			if _, err := io.WriteString(to, text); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		event = sseEvent{}
	}
}

type sseEvent struct {
	raw    strings.Builder
	name   string
	data   []string
	others []string
}

// add takes a line, and reports whether the event goes on. A keep-alive on its own must not wait.
func (e *sseEvent) add(line string) bool {
	field, value, _ := strings.Cut(strings.TrimPrefix(line, "\ufeff"), ":")
	value = strings.TrimPrefix(value, " ")
	switch field {
	case "":
		return len(e.data)+len(e.others) > 0
	case "data":
		e.data = append(e.data, value)
		return true
	case "event":
		e.name = value
	}
	e.others = append(e.others, line+"\n")
	return true
}

func (e *sseEvent) render(inspect func(name, data string) string) string {
	if len(e.data) > 0 {
		if data := inspect(e.name, strings.Join(e.data, "\n")); data != "" {
			return strings.Join(e.others, "") + dataLines(data)
		}
	}
	return e.raw.String()
}

// dataLines ends an event with its data.
func dataLines(data string) string {
	return "data: " + strings.ReplaceAll(data, "\n", "\ndata: ") + "\n\n"
}

// eventLines reads lines that end in LF, CRLF or CR, and never waits to see what follows a CR.
type eventLines struct {
	reader  *bufio.Reader
	afterCR bool
}

// next returns the bytes that it read, and the line in them.
func (l *eventLines) next() (raw, line string, err error) {
	var read strings.Builder
	start := 0
	for {
		if _, err := l.reader.Peek(1); err != nil {
			return read.String(), "", err
		}
		chunk, _ := l.reader.Peek(l.reader.Buffered())
		end := bytes.IndexAny(chunk, "\r\n")
		take := end + 1
		switch {
		case l.afterCR && end == 0 && chunk[0] == '\n':
			start, end = 1, -1 // The late half of a CRLF.
		case end < 0:
			take = len(chunk)
		case chunk[end] == '\r' && take < len(chunk) && chunk[take] == '\n':
			take++
		}
		read.Write(chunk[:take])
		l.afterCR = chunk[take-1] == '\r'
		_, _ = l.reader.Discard(take) // These bytes are buffered.
		if end >= 0 {
			raw = read.String()
			return raw, raw[start : len(raw)-(take-end)], nil
		}
	}
}
