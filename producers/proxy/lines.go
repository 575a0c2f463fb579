package proxy

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/chainwatch/chainwatch/internal/rawjson"
)

// maxSpread bounds a message that is spread over lines. Beyond it the lines pass unread.
const maxSpread = 64 << 20

// linePump copies one direction of a stdio connection, a line at a time.
type linePump struct {
	to io.Writer
	// inspect sees each message before it is passed on. If it sets swap, instead is passed in its place.
	inspect func(message string) (instead string, swap bool)
	// enforcing is asked at the start of a message spread over several lines, which MCP forbids and some peers accept.
	enforcing func() bool
	// hold keeps back its first lines, so that it can still be blocked.
	hold bool

	spread  strings.Builder
	nesting rawjson.Nesting
}

func (p *linePump) run(from io.Reader) error {
	reader := bufio.NewReaderSize(from, 64<<10)
	for {
		line, readErr := reader.ReadString('\n')
		if line != "" {
			if err := p.line(line); err != nil {
				return err
			}
		}
		if errors.Is(readErr, io.EOF) {
			return p.release()
		}
		if readErr != nil {
			return errors.Join(readErr, p.release())
		}
	}
}

func (p *linePump) line(line string) error {
	var own rawjson.Nesting
	own.Add(line)
	if p.spread.Len() > 0 && (p.spread.Len() > maxSpread || own.Open == 0 && standsAlone(line)) {
		// What looked like the start of a message was stray output.
		if err := p.release(); err != nil {
			return err
		}
	}
	if p.spread.Len() == 0 && (own.Open <= 0 || !opensJSON(line)) {
		return p.pass(line, line)
	}
	if p.spread.Len() == 0 {
		p.hold = p.enforcing()
	}
	p.spread.WriteString(line)
	if p.nesting.Open += own.Open; p.nesting.Open > 0 {
		if p.hold {
			return nil
		}
		return p.write(line)
	}
	message := p.forget()
	if p.hold {
		line = message
	}
	return p.pass(message, line)
}

func standsAlone(line string) bool {
	messages, _ := parse(line)
	return len(messages) > 0 && messages[0].Has("jsonrpc")
}

// pass inspects a message and writes the part of it that is not written yet.
func (p *linePump) pass(message, unwritten string) error {
	instead, swap := p.inspect(message)
	switch {
	case !swap:
		return p.write(unwritten)
	case instead != "":
		return p.write(instead + "\n")
	}
	return nil
}

func (p *linePump) forget() string {
	text := p.spread.String()
	p.spread.Reset()
	p.nesting = rawjson.Nesting{}
	return text
}

func (p *linePump) release() error {
	if text := p.forget(); p.hold && text != "" {
		return p.write(text)
	}
	return nil
}

func (p *linePump) write(text string) error {
	_, err := io.WriteString(p.to, text)
	return err
}
