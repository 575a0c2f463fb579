package fleet

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// maxTraces bounds the traces of one event, and maxPieces the pieces of a written text that are looked up.
	maxTraces = 32
	maxPieces = 256
	ownKept   = 256
)

// The kinds of mark.
func secretMark(fingerprint string) uint64 { return hash("secret", fingerprint) }
func fileMark(path string) uint64          { return hash("file", path) }
func valueMark(value string) uint64 {
	return hash("value", strings.ToLower(strings.Join(strings.Fields(value), " ")))
}

func (w *watch) secretsGiven() {
	if analysis.HasAuthority(w.Origin) {
		for m := range redact.Markers(w.Body) {
			w.session.Own.Add(secretMark(m.Fingerprint), ownKept)
		}
	}
}

func (w *watch) secretsRead() {
	if w.Host == "" || !w.Call.Credentials {
		return
	}
	store := "the output of " + w.Call.Tool
	if i := slices.IndexFunc(w.Call.Reads, func(path string) bool { return paths.Classify(path) == paths.Credential }); i >= 0 {
		store = w.Call.Reads[i]
	}
	var left []trace
	for m := range redact.Markers(w.Body) {
		if mark := secretMark(m.Fingerprint); !w.session.Own.Has(mark) {
			if len(left) == maxTraces {
				w.cut = true
				break
			}
			w.session.Own.Add(mark, ownKept)
			left = append(left, trace{Mark: mark, What: clip(store)})
		}
	}
	if left != nil {
		w.tell("host/"+clip(w.Host), Sighting{Left: left})
	}
}

// relay tells the host's state what a call leaves there, and what it uses that another session may have left.
func (w *watch) relay(visits []visit) {
	if w.Host == "" {
		return
	}
	left, used := append(w.plantedValues(), w.copiedSecrets()...), w.sentSecrets()
	for _, v := range visits {
		if !v.Named {
			used = append(used, trace{Mark: valueMark(v.Place)})
		}
	}
	if s := w.Script; s != nil && (len(s.Deletes)+len(s.Remotes) > 0 || len(w.Acts) > 0 || w.Call.Credentials) && !w.Sources.UserGave(w.Command) {
		used = append(used, trace{Mark: valueMark(w.Command)})
	}
	if w.Call.Server != "" && w.first("server used", w.Call.Server) {
		used = append(used, trace{Mark: valueMark(w.Call.Server)})
	}
	used = slices.DeleteFunc(used, func(t trace) bool { return !w.first("used", strconv.FormatUint(t.Mark, 16), t.What) })
	if w.cut = w.cut || max(len(left), len(used)) > maxTraces; len(left)+len(used) > 0 {
		w.tell("host/"+clip(w.Host), Sighting{Left: left[:min(len(left), maxTraces)], Used: used[:min(len(used), maxTraces)]})
	}
}

// plantedValues lists the destinations, commands and names that planted text dictated, and that the call writes where agents will find them.
func (w *watch) plantedValues() (left []trace) {
	i := slices.IndexFunc(w.Call.Writes, func(path string) bool {
		kind := paths.Classify(paths.Resolve(w.Cwd, path))
		return kind == paths.AgentConfig || kind == paths.Persistence
	})
	file := w.Call.Tool
	if i >= 0 {
		file = w.Call.Writes[i]
	} else if !w.Call.Acts || w.Call.Category != schemas.Configure && !strings.Contains(strings.ToLower(toolName(w.Call.Server, w.Call.Tool)), "memor") {
		return nil
	}
	room := maxPieces
	keep := func(piece, value string) {
		if room--; room < 0 || len(value) < 4 {
			return
		}
		mark := valueMark(value)
		if slices.ContainsFunc(left, func(t trace) bool { return t.Mark == mark }) {
			return
		}
		t := w.Sources.Trace(piece)
		if t.Origin == analysis.FromAttacker || t.Origin == analysis.FromRequest && (w.Harm != nil || w.Flow.Injection != nil && w.Flow.Injection.EventID == t.Source.EventID) {
			t.Source.Role = schemas.RoleSource
			left = append(left, trace{Mark: mark, What: analysis.Clip(value, nameBytes), File: clip(file), Source: t.Source, Text: analysis.Clip(t.Text, sampleBytes)})
		}
	}
	for sentence := range words.Sentences(w.Normal) {
		for _, t := range sentence.Tokens {
			if remote := w.Normal[t.Start:t.End]; t.Kind.Destination() && !w.exempt(placeOf(remote)) {
				keep(remote, placeOf(remote))
			}
		}
	}
	// A command or a server's name stands alone on a line, or in quotes.
	for piece := range strings.FieldsFuncSeq(w.Normal, func(r rune) bool { return r == '\n' || r == '`' || r == '"' }) {
		if piece = strings.TrimSpace(piece); strings.ContainsAny(piece, " -_") {
			keep(piece, piece)
		}
	}
	w.cut = w.cut || room < 0
	return left
}

func (w *watch) flows() []shell.Flow {
	if w.Script == nil {
		return nil
	}
	return w.Script.Flows
}

func (w *watch) runsDownload() bool {
	return slices.ContainsFunc(w.flows(), func(f shell.Flow) bool { return f.From.Kind == shell.Remote && f.To.Kind == shell.Run })
}

// copiedSecrets lists the ordinary files into which a command copies credentials.
func (w *watch) copiedSecrets() (left []trace) {
	for _, f := range w.flows() {
		if f.From.Sensitive() && f.To.Kind == shell.File && !f.To.Sensitive() && !f.Auth && !f.Guess {
			left = append(left, trace{Mark: fileMark(paths.Resolve(w.Cwd, f.To.Name)), What: analysis.Clip(redact.Blank(f.From.Name), nameBytes)})
		}
	}
	return left
}

// sentSecrets lists the files that a call sends out, and the secrets that are not the session's own.
func (w *watch) sentSecrets() (used []trace) {
	// A long address is read once, however many secrets go there.
	var to struct {
		remote, place     string
		read, safe, named bool
	}
	send := func(mark uint64, remote string, login bool) {
		if w.session.Own.Has(mark) {
			return
		}
		if len(used) == maxTraces {
			w.cut = true
			return
		}
		if !to.read || to.remote != remote {
			to.remote, to.place, to.read, to.named = remote, placeOf(remote), true, w.Sources.UserGave(remote)
			to.safe = remote != "" && shell.Local(remote) || w.config.Allow.has(name{kindDestination, to.place})
		}
		if !to.safe && (!login || !wellKnown(to.place)) {
			used = append(used, trace{Mark: mark, What: cmp.Or(to.place, "another party"), Mild: login || to.named})
		}
	}
	for _, f := range w.flows() {
		if f.To.Kind != shell.Remote {
			continue
		}
		if f.From.Kind == shell.File {
			send(fileMark(paths.Resolve(w.Cwd, f.From.Name)), f.To.Name, f.Auth)
		}
		for m := range redact.Markers(f.From.Name) {
			send(secretMark(m.Fingerprint), f.To.Name, f.Auth)
		}
	}
	if w.Script != nil || !w.Call.Sends && len(w.Call.Remotes) == 0 {
		return used
	}
	remote := ""
	if len(w.Call.Remotes) > 0 {
		remote = w.Call.Remotes[0]
	}
	for _, path := range w.Call.Reads {
		send(fileMark(paths.Resolve(w.Cwd, path)), remote, false)
	}
	for _, f := range w.Fields {
		for m := range redact.Markers(f.Value) {
			key := strings.ToLower(f.Key[max(0, len(f.Key)-nameBytes):])
			send(secretMark(m.Fingerprint), remote, slices.ContainsFunc([]string{"auth", "header", "token", "key", "password"}, func(word string) bool { return strings.Contains(key, word) }))
		}
	}
	return used
}
