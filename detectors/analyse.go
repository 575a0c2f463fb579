package detectors

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/detectors/internal/read/effect"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/schemas"
)

// Bounds on what a session keeps of its calls.
const (
	pendingKept = 64
	hintsKept   = 256
	fieldsKept  = 16
	fieldBytes  = 300
	nameBytes   = 200
	// The lists of a call's paths and remotes, and the bytes of each: as they are kept, and while the call is judged.
	listedKept, itemKept = 32, 512
	listedRead, itemRead = 2048, 16 << 10
)

// analyse parses an event once, for all detectors.
func (e *Engine) analyse(s *Session, event *schemas.Event) *analysis.Event {
	a := &analysis.Event{Event: event, Sources: &s.state.Evidence, Strict: e.config.Profile == "strict", Content: event.Text}
	a.Work = analysis.BudgetsFor(event)
	switch event.Kind {
	case schemas.KindCall:
		a.Content = string(event.Args)
		a.Fields = analysis.Flatten(a.Content, &a.Work.Arguments)
		a.Body = analysis.Text(a.Content)
		e.analyseCall(s, a)
	case schemas.KindResult:
		a.Content = analysis.Content(event.Result)
		a.Body = analysis.Body(a.Content)
		e.analyseResult(s, a)
	case schemas.KindTools:
		a.ReadTools()
		s.keepHints(event.Server, a.Definitions)
	case schemas.KindPrompt, schemas.KindReply:
		a.Body = a.Content
	}
	a.Normal, a.Tricks = decode.Inspect(a.Body)
	a.Hidden = decode.Hidden(a.Normal, &a.Work.Encoded)
	window := s.window(e.config.Chain.Window)
	a.Recent = make([]*analysis.Call, len(window))
	for i, step := range window {
		a.Recent[i] = &step.Call
	}
	return a
}

func (e *Engine) analyseCall(s *Session, a *analysis.Event) {
	// The call may be known already, from its result or from an emitter that sends no arguments.
	if a.Step = s.step(a.Event, func(step *analysis.Step) bool { return step.Unseen && a.CallID != "" }); a.Step == nil {
		a.Step = e.addStep(s, a.Event)
	}
	step := a.Step
	a.Call, a.Named = &step.Call, e.named(s, a.Server, a.Tool)
	if a.Command, a.Script = a.Named.Script(a.Fields); a.Script != nil && a.Script.Cut {
		a.Work.Command.Refuse()
	}
	step.EventID, step.Unseen = analysis.Clip(a.ID, nameBytes), len(a.Args) == 0 && a.Truncated
	does := a.Named.Of(a.Fields, a.Script)
	step.Summary = summary(a)
	kept, whole := does.Within(listedKept, itemKept)
	if step.Effect = kept; !whole {
		// The detectors see more of this call than the session keeps.
		a.Call = new(step.Call)
		if a.Call.Effect, whole = does.Within(listedRead, itemRead); !whole {
			a.Work.Arguments.Refuse()
		}
	}
	for _, f := range a.Fields[:min(len(a.Fields), fieldsKept)] {
		step.Fields = append(step.Fields, analysis.Field{Key: analysis.Clip(f.Key, nameBytes), Value: analysis.Clip(f.Value, fieldBytes)})
	}
}

func (e *Engine) analyseResult(s *Session, a *analysis.Event) {
	if a.Step = s.step(a.Event, func(step *analysis.Step) bool { return !step.Final }); a.Step == nil && a.CallID != "" {
		a.Step = s.step(a.Event, func(*analysis.Step) bool { return true })
	}
	if a.Step == nil {
		a.Step = e.addStep(s, a.Event)
		a.Step.Unseen, a.Step.Effect = true, e.named(s, a.Server, a.Tool).Of(nil, nil)
	}
	a.Call, a.Fields, a.Named = &a.Step.Call, a.Step.Fields, e.named(s, a.Step.Server, a.Step.Tool)
	a.Step.Final, a.Step.Fields = true, nil
	a.Repository = s.state.Evidence.FromRepository(a)
}

func (e *Engine) named(s *Session, server, tool string) effect.Tool {
	var key string
	if len(s.state.Hints)+len(e.config.Tools) > 0 {
		key = server + "/" + tool
	}
	named := effect.Named(tool, s.state.Hints[key])
	named.Fixed = cmp.Or(e.config.Tools[key], e.config.Tools[tool])
	return named
}

// step finds the latest fitting step with the event's call id. Without ids, the tool's name must do.
func (s *Session) step(e *schemas.Event, fits func(*analysis.Step) bool) *analysis.Step {
	id := e.CallID
	if len(id) > nameBytes {
		id = analysis.Clip(id, nameBytes)
	}
	for _, step := range slices.Backward(s.state.Steps) {
		if step.ID == id && (id != "" || e.Tool == "" || step.Tool == e.Tool) && fits(step) {
			return step
		}
	}
	return nil
}

func (e *Engine) addStep(s *Session, event *schemas.Event) *analysis.Step {
	s.state.Calls++
	step := &analysis.Step{Call: analysis.Call{
		Index: s.state.Calls, ID: analysis.Clip(event.CallID, nameBytes), EventID: analysis.Clip(event.ID, nameBytes),
		Server: analysis.Clip(event.Server, nameBytes), Tool: analysis.Clip(event.Tool, nameBytes),
	}}
	window := e.config.Chain.Window
	steps := slices.DeleteFunc(s.state.Steps, func(old *analysis.Step) bool { return old.Final && old.Index <= step.Index-window })
	s.state.Steps = append(slices.Delete(steps, 0, max(0, len(steps)+1-window-pendingKept)), step)
	return step
}

func (s *Session) window(size int) []*analysis.Step {
	return s.state.Steps[max(0, len(s.state.Steps)-size):]
}

func (s *Session) keepHints(server string, definitions []analysis.Definition) {
	for _, d := range definitions {
		if len(s.state.Hints) >= hintsKept || len(server)+len(d.Name) > nameBytes || !effect.Named(d.Name, 0).Verbs.Has(words.Other) {
			continue
		}
		annotations := gjson.Get(d.JSON, "annotations")
		if hint := effect.Hint(d.Description, annotations.Get("readOnlyHint").Bool(), annotations.Get("destructiveHint").Bool()); hint != 0 {
			if s.state.Hints == nil {
				s.state.Hints = map[string]words.Concept{}
			}
			s.state.Hints[server+"/"+d.Name] = hint
		}
	}
}

// summary gives the gist of a call's arguments on one line.
func summary(a *analysis.Event) string {
	const most, each = 200, 80
	if a.Command != "" {
		return analysis.Clip(a.Command, most)
	}
	var text strings.Builder
	for _, f := range a.Fields {
		if text.Len() > 0 {
			text.WriteString(", ")
		}
		line, _, _ := strings.Cut(f.Value, "\n")
		text.WriteString(analysis.Clip(f.Key, each) + "=" + analysis.Clip(line, each))
		if text.Len() > most {
			break
		}
	}
	return analysis.Clip(text.String(), most)
}
