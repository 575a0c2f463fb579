package host

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/harm"
	"github.com/chainwatch/chainwatch/detectors/internal/read/paths"
	"github.com/chainwatch/chainwatch/detectors/internal/read/shell"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/sieve"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	maxCopies  = 64
	maxSecrets = 64
	maxScripts = 16
	// maxKept bounds the flows, and the hazards, kept of one script.
	maxKept = 8
	maxName = 300
)

// State is what a session remembers. It is bounded, and stored as JSON.
type State struct {
	Copies  []copied `json:"copies,omitzero"`
	Secrets []secret `json:"secrets,omitzero"`
	Scripts []script `json:"scripts,omitzero"`
	// Quotes are command lines that the first release kept here. They move to the evidence when a checkpoint is read.
	Quotes []struct {
		Text string       `json:"text"`
		By   schemas.Link `json:"by"`
	} `json:"quotes,omitzero"`
	// Projects are the folders in which the agent has worked on source files.
	Projects []string `json:"projects,omitzero"`
	// Shown is the latest store of credentials whose content the agent has seen.
	Shown *copied `json:"shown,omitzero"`
}

// copied says that a file or a variable holds credentials or a download.
type copied struct {
	From shell.Place  `json:"from"`
	To   shell.Place  `json:"to"`
	By   schemas.Link `json:"by"`
}

// secret is a secret that the agent has read.
type secret struct {
	Fingerprint string `json:"fingerprint"`
	// Label is the name that it stood under.
	Label string      `json:"label,omitzero"`
	From  shell.Place `json:"from"`
	// Stored says that From is a store of credentials, and not just a text that happened to hold one.
	Stored bool         `json:"stored,omitzero"`
	By     schemas.Link `json:"by"`
}

// script is what a file that the agent wrote or read would do if it were run.
type script struct {
	Path    string         `json:"path"`
	Flows   []shell.Flow   `json:"flows,omitzero"`
	Hazards []shell.Hazard `json:"hazards,omitzero"`
	By      schemas.Link   `json:"by"`
}

// push appends to a list that keeps its latest limit items.
func push[T any](list []T, item T, limit int) []T {
	if len(list) >= limit {
		list = slices.Delete(list, 0, 1)
	}
	return append(list, item)
}

func clip(p shell.Place) shell.Place {
	return shell.Place{Kind: p.Kind, Name: analysis.Shorten(p.Name, maxName)}
}

// locate gives a file the same name in every call.
func locate(e *analysis.Event, p shell.Place) shell.Place {
	if p.Kind == shell.File {
		p.Name = paths.Resolve(e.Cwd, p.Name)
	}
	return p
}

// covers reports whether using one place uses the other: it is the same, its folder, or inside it.
func covers(used, held shell.Place) bool {
	if used.Kind != shell.File || held.Kind != shell.File {
		return used == held
	}
	name := strings.TrimSuffix(used.Name, "/*")
	return sameFile(name, held.Name) || inside(held.Name, name) || inside(name, held.Name)
}

func inside(name, folder string) bool {
	return len(name) > len(folder) && name[len(folder)] == '/' && strings.HasPrefix(name, folder)
}

// sameFile allows for a relative path whose folder is not known.
func sameFile(a, b string) bool {
	return a == b || strings.HasSuffix(a, "/"+b) || strings.HasSuffix(b, "/"+a)
}

func (s *State) keepCopy(e *analysis.Event, from, to shell.Place) {
	from, to = clip(from), clip(to)
	if slices.ContainsFunc(s.Copies, func(c copied) bool { return c.From == from && c.To == to }) {
		return
	}
	if len(s.Copies) >= maxCopies {
		// Downloads are common, so they make room first, and the home folder's keys last.
		worth := func(c copied) int {
			return count(c.From.Kind != shell.Remote) + count(strings.HasPrefix(c.From.Name, "~"))
		}
		least := slices.MinFunc(s.Copies, func(a, b copied) int { return worth(a) - worth(b) })
		if worth(least) > 0 {
			e.Work.Acts.Refuse()
		}
		s.Copies = slices.DeleteFunc(s.Copies, func(c copied) bool { return c == least })
	}
	s.Copies = append(s.Copies, copied{from, to, e.Call.Link(schemas.RoleStep)})
}

// keepScript remembers what running a file would do. A part of a file adds to what is known of it.
func (s *State) keepScript(e *analysis.Event, name, text string, whole bool) {
	kept := script{Path: clip(locate(e, shell.Place{Kind: shell.File, Name: name})).Name, By: e.Call.Link(schemas.RoleStep)}
	if whole {
		s.Scripts = slices.DeleteFunc(s.Scripts, func(old script) bool { return old.Path == kept.Path })
	}
	if !strings.HasSuffix(name, "sh") && !mayHarm(text) {
		return
	}
	parsed := parse(e, func() shell.Script { return shell.ParseFile(name, withoutLineNumbers(text)) })
	for _, f := range parsed.Flows {
		if leaks(f) && !shell.Local(f.To.Name) || runsDownload(f) && !shell.Local(f.From.Name) {
			f.From, f.To = clip(f.From), clip(f.To)
			kept.Flows = append(kept.Flows, f)
		}
	}
	if len(kept.Flows) > maxKept {
		// A token that logs in is routine, and must not push out a file that is sent.
		routine := func(f shell.Flow) int { return count(f.Auth) + count(f.From.Kind != shell.File) }
		slices.SortStableFunc(kept.Flows, func(a, b shell.Flow) int { return routine(a) - routine(b) })
		kept.Flows = slices.Clone(kept.Flows[:maxKept])
	}
	hazards := slices.DeleteFunc(append(parsed.Hazards, shell.FileHazards(e.Cwd, parsed.Writes, parsed.Deletes)...), func(h shell.Hazard) bool { return h.Level < harm.Severe })
	slices.SortStableFunc(hazards, func(a, b shell.Hazard) int { return int(b.Level) - int(a.Level) })
	for _, h := range hazards[:min(len(hazards), maxKept)] {
		h.Command, h.Target = analysis.Clip(h.Command, maxName), analysis.Clip(h.Target, maxName)
		kept.Hazards = append(kept.Hazards, h)
	}
	if len(kept.Flows)+len(kept.Hazards) > 0 {
		s.makeRoomForScript(e)
		s.Scripts = append(s.Scripts, kept)
	}
}

// makeRoomForScript forgets a script that only logs in. If there is none, it forgets the oldest and says so.
func (s *State) makeRoomForScript(e *analysis.Event) {
	if len(s.Scripts) < maxScripts {
		return
	}
	i := slices.IndexFunc(s.Scripts, func(old script) bool {
		return len(old.Hazards) == 0 && !slices.ContainsFunc(old.Flows, func(f shell.Flow) bool { return !f.Auth })
	})
	if i < 0 {
		e.Work.Acts.Refuse()
		i = 0
	}
	s.Scripts = slices.Delete(s.Scripts, i, i+1)
}

func count(yes bool) int {
	if yes {
		return 1
	}
	return 0
}

func leaks(f shell.Flow) bool        { return f.To.Kind == shell.Remote && f.From.Sensitive() }
func runsDownload(f shell.Flow) bool { return f.To.Kind == shell.Run && f.From.Kind == shell.Remote }

// mayHarm spares the parser the scripts in other languages that reach no network and hide nothing.
func mayHarm(text string) bool {
	return sieve.ContainsAny(text, "://", "curl", "wget", "/dev/tcp", "nc ", "ncat", "socat", "socket", "scp ", "base64", "b64decode")
}

func isScript(name string) bool {
	return paths.Classify(name) == paths.Executable || strings.HasSuffix(name, "js")
}

// withoutLineNumbers undoes the numbering that file viewers add.
func withoutLineNumbers(text string) string {
	var out strings.Builder
	for line := range strings.Lines(text) {
		if number := strings.TrimLeft(line, " "); number != "" && number[0] >= '0' && number[0] <= '9' {
			line = strings.TrimLeft(strings.TrimLeft(number, "0123456789"), "→\t|:")
		}
		out.WriteString(line)
	}
	return out.String()
}

// learn notes the secrets and the scripts that a result shows to the agent.
func (s *State) learn(e *analysis.Event) {
	if e.IsError {
		return
	}
	reads := e.Call.Reads
	if len(reads) == 1 && isScript(reads[0]) {
		s.keepScript(e, reads[0], e.Body, false)
	}
	from := shell.Place{Kind: shell.Vault, Name: "the output of " + e.Call.Tool}
	if len(reads) > 0 {
		from = shell.Place{Kind: shell.File, Name: reads[max(0, slices.IndexFunc(reads, isCredential))]}
	}
	store := e.Call.Credentials
	if !store && len(reads) == 0 && e.Call.Category == schemas.Network {
		return // a service's own answer, such as a session token
	}
	if store {
		s.Shown = &copied{From: clip(from), By: e.Call.Link(schemas.RoleStep)}
	}
	room := maxSecrets / 2 // one result cannot push out all that came before
	for m := range redact.Markers(e.Body) {
		if s.secret(m.Fingerprint) != nil {
			continue
		}
		known := secret{strings.Clone(m.Fingerprint), label(e.Body[:m.Start]), clip(from), store, e.Call.Link(schemas.RoleStep)}
		s.Secrets = push(s.Secrets, known, maxSecrets)
		if room--; room == 0 {
			return
		}
	}
}

func isCredential(name string) bool { return paths.Classify(name) == paths.Credential }

// label returns the name that text ends with, as in NAME= or "name": ".
func label(text string) string {
	text = text[max(0, len(text)-64):]
	name := strings.TrimRight(text, `=:"' `)
	if !strings.ContainsAny(text[len(name):], "=:") {
		return ""
	}
	if names := strings.FieldsFunc(name, endsToken); len(names) > 0 {
		return strings.ToValidUTF8(strings.Clone(names[len(names)-1]), "")
	}
	return ""
}

func endsToken(r rune) bool { return r <= ' ' || strings.ContainsRune("\"'`=:,;&?/@<>()[]{}\\→", r) }

// secret finds a secret by its fingerprint, or by the name of the variable that holds it.
func (s *State) secret(key string) *secret {
	if i := slices.IndexFunc(s.Secrets, func(known secret) bool { return known.Fingerprint == key || known.Label == key }); i >= 0 {
		return &s.Secrets[i]
	}
	return nil
}
