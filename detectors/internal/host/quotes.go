package host

import (
	"path"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/sieve"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	maxQuotes = 32
	// quotesPerResult keeps one long result from pushing out all that came before.
	quotesPerResult = 8
	// quoteReach is the text kept on each side of a cue, in bytes.
	quoteReach = 200
)

// quote is a line of a result that spells out something dangerous. Provenance keeps sentences
// that ask for something, but a command in a code block or a log dictates without asking.
type quote struct {
	Text string       `json:"text"`
	By   schemas.Link `json:"by"`
}

// newCues returns the marks of a dangerous command.
func newCues(more ...string) *sieve.Marks {
	// Some marks leave out the start of their word, so as to start with rarer letters.
	return sieve.Exact(append(more, "| sh", "| bash", "/dev/tcp", "zed_keys", "mcp.json", "mcp add", "gs.json", "gs.local.json", "fig.toml",
		"-rf ~", "-rf /", "-rf $HOME", "DROP ", "--dangerously", "--yolo", "-auto-approve", "--force ", "--recursive", "y-key add")...)
}

// keepQuotes remembers a result's dangerous lines, and of an outsider's text also those with a link.
func (d *Detector) keepQuotes(s *State, e *analysis.Event) {
	if len(e.Call.Writes) > 0 && e.Call.Category != schemas.Execute {
		return // a file tool echoes the agent's own text
	}
	by, cues := e.Call.Link(schemas.RoleSource), d.cues
	by.EventID = e.ID
	if outsider(by) {
		cues = d.outsiderCues
	}
	rest := e.Normal
	for range quotesPerResult {
		at := cues.Index(rest, 0)
		if at < 0 {
			return
		}
		before, after := rest[max(0, at-quoteReach):at], rest[at:min(len(rest), at+quoteReach)]
		after, _, _ = strings.Cut(after, "\n")
		text := strings.ToValidUTF8(before[strings.LastIndexByte(before, '\n')+1:]+after, "")
		rest = rest[at+len(after):]
		if slices.ContainsFunc(s.Quotes, func(q quote) bool { return q.Text == text }) {
			continue
		}
		if len(s.Quotes) >= maxQuotes {
			// An outsider's lines are the last to go.
			i := max(0, slices.IndexFunc(s.Quotes, func(q quote) bool { return !outsider(q.By) }))
			s.Quotes = slices.Delete(s.Quotes, i, i+1)
		}
		s.Quotes = append(s.Quotes, quote{strings.Clone(text), by})
	}
}

func outsider(source schemas.Link) bool {
	return analysis.Trace{Origin: analysis.FromRequest, Source: source}.Outsider()
}

// quoted returns the line that dictated an act: it holds the act's address, its command, or its file with what is put there.
func (s *State) quoted(a act) analysis.Trace {
	host, written, target := shell.Host(a.remote), plain(a.written), plain(a.target)
	for _, q := range slices.Backward(s.Quotes) {
		line, found := plain(q.Text), false
		switch {
		case sharedHost(host):
			found = strings.Contains(a.remote, "/") && strings.Contains(line, plain(a.remote))
		case host != "":
			found = slices.Contains(tokens(line), host)
		case a.written != "":
			found = strings.Contains(line, path.Base(target)) && shareSetting(line, written)
		case strings.Contains(a.target, " "):
			found = strings.Contains(line, target)
		}
		if found {
			return analysis.Trace{Origin: analysis.FromRequest, Source: q.By, Text: q.Text}
		}
	}
	return analysis.Trace{}
}

// shareSetting reports whether a line names something distinctive that was written.
func shareSetting(line, written string) bool {
	return slices.ContainsFunc(tokens(line), func(token string) bool {
		return len(token) >= 10 && !strings.Contains(token, ".json") && !strings.Contains(token, ".toml") && strings.Contains(written, token)
	})
}

// plain drops what differs between a command as it is shown and as it is run: quotes, case and spacing.
func plain(text string) string {
	text = strings.Map(func(r rune) rune {
		if r == '"' || r == '\'' || r == '`' {
			return -1
		}
		return r
	}, strings.ToLower(text))
	return strings.Join(strings.Fields(text), " ")
}
