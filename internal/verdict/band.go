package verdict

import (
	"slices"

	"github.com/chainwatch/chainwatch/schemas"
)

// The details in which a detector gives a model more than the alert's text.
const (
	// DetailGoal is the user's latest prompt.
	DetailGoal = "goal"
	// DetailCall is the call that is in doubt, with its arguments.
	DetailCall = "call"
	// DetailExemplar is an honest answer of a tool whose answer is in doubt, and DetailEntity what that tool was asked for.
	DetailExemplar = "exemplar"
	DetailEntity   = "entity"
)

// Topic is what a doubt is about.
type Topic int

// A doubt is about a text that the agent met, a call that it made, or a tool's answer.
const (
	Text Topic = iota
	Call
	Answer
)

// TopicOf tells by an alert's details what a model would be asked about.
func TopicOf(alert *schemas.Alert) Topic {
	switch details := alert.Evidence.Details; {
	case details[DetailCall] != "":
		return Call
	case details[DetailExemplar] != "":
		return Answer
	}
	return Text
}

// Band returns a finding's alerts that are in the band of doubt, which is all that a model is asked about.
// Their detector put them between its two thresholds, and a verdict could change what the user gets.
func Band(f *schemas.Finding) (doubts []schemas.Alert) {
	pages := func(alert schemas.Alert) bool { return alert.Severity == schemas.Critical && !alert.Shadow }
	if slices.ContainsFunc(f.Alerts, pages) {
		return nil
	}
	for i := range f.Alerts {
		switch alert := &f.Alerts[i]; {
		case !alert.Review || alert.Shadow || alert.Evidence.Text == "" || Subject(alert) != "":
		case alert.Severity == schemas.Info && TopicOf(alert) != Answer:
			// It is context, such as the user's own prompt. Only Shield keeps its doubts at info.
		case alert.Group != "" && f.Kind != schemas.KindTools:
			// It rests on other sessions, which a model is not shown. A definition speaks for itself.
		default:
			doubts = append(doubts, *alert)
		}
	}
	return doubts
}
