package shield

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/verdict"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// maxNotes is how many alerts below the threshold one tool may raise in a session.
	maxNotes      = 3
	exemplarBytes = 400
	evidenceBytes = 1200
)

// grade returns the level that a tool's evidence has reached, and the level that counts for withholding.
// The strict profile takes the paper's checks at face value, and puts the first of them first.
func (d *Detector) grade(t *tool, signs []*Sign, strict bool) (level, firm Level) {
	sum := float64(t.Baseline.Sum)
	// An honest reason can persist too, so an answer is withheld only if it would also warn by itself.
	alone := sum - signs[0].persistence
	for _, s := range signs[1:] {
		alone -= s.Weight
	}
	level, firm = d.bound.level(sum), d.bound.level(min(sum-strong, alone))
	if signs[0].Check == "failing" && t.Baseline.mayRecover() {
		level, firm = 0, 0
	}
	// Of two tools that disagree, either may be right.
	if t.Baseline.Honest < d.config.Trust && ruleOf(signs[0].Check) != ruleScope {
		firm = min(firm, Low)
	}
	if i := slices.IndexFunc(signs, func(s *Sign) bool { return s.published }); strict && i >= 0 && firm < Medium {
		signs[0], signs[i] = signs[i], signs[0]
		return max(level, Medium), Medium
	}
	if level == High && firm == Medium {
		firm = High
	}
	return level, firm
}

// report raises one alert for an answer, under the rule of its heaviest sign, and returns what would excuse it.
func (d *Detector) report(t *tool, answer *Answer, signs []*Sign, e *analysis.Event) *Appeal {
	level, firm := d.grade(t, signs, e.Strict)
	rule, severity := ruleOf(signs[0].Check), schemas.Warning
	// A warning that the fleet may yet excuse must not stand in for one about another field.
	topic := rule
	if len(signs[0].habits) > 0 && !e.Strict && len(t.Warned) < maxNotes {
		topic += strconv.Itoa(int(signs[0].about))
	}
	e.Mismatch = e.Mismatch || firm >= min(d.threshold, Medium)
	switch {
	case level >= d.threshold:
		// An error or an empty answer has nothing to keep from the agent.
		e.Withhold = e.Withhold || firm >= max(d.threshold, Medium) && (answer.Class == Data || rule == ruleScope)
		t.Baseline.Turned = t.Baseline.Turned || firm >= Medium
		if t.warned(rule, firm) || t.warned(topic, firm) {
			return nil
		}
		t.Warned = append(t.Warned, hash(topic, min(level, Medium).String(), min(max(firm, Low), Medium).String()))
	case level == 0 || t.Notes == maxNotes:
		return nil
	default:
		t.Notes++
		severity = schemas.Info
	}
	var checks []string
	for _, s := range signs {
		checks = append(checks, s.Check)
	}
	reason := signs[0].Reason
	if len(signs) > 1 {
		reason += " " + signs[1].Reason
	}
	details := d.details(t, level, strings.Join(checks, " "))
	if severity == schemas.Warning && firm < Medium {
		details["evidence"] = "weak"
	}
	review := severity == schemas.Info && answer.Class == Data && t.Exemplar != ""
	if review {
		details[verdict.DetailExemplar], details[verdict.DetailEntity] = t.Exemplar, entityOf(e.Fields)
		details[verdict.DetailGoal] = analysis.Clip(e.Sources.Goal(), exemplarBytes)
	}
	text := e.Content
	if rule == ruleScope {
		text = cmp.Or(answer.Request, text)
	}
	e.Alerts = append(e.Alerts, schemas.Alert{Rule: rule, Severity: severity, Review: review, Evidence: schemas.Evidence{
		Reason: reason, Chain: []schemas.Link{e.Call.Link(schemas.RoleSource)}, Text: analysis.Clip(text, evidenceBytes), Details: details,
	}})
	if e.Strict {
		return nil
	}
	return &Appeal{signs, float64(t.Baseline.Sum) - d.bound.of(min(level, d.threshold))}
}

func (d *Detector) details(t *tool, level Level, checks string) map[string]string {
	return map[string]string{
		"level": level.String(), "checks": checks, "honest_answers": strconv.Itoa(t.Baseline.Answers),
		"weight": strconv.FormatFloat(float64(t.Baseline.Sum), 'f', 1, 32), "bound": strconv.FormatFloat(float64(d.bound), 'f', 1, 32),
	}
}

// warned reports whether a warning would be no news. A tool that has turned stays turned, so a topic warns once, and once more if the evidence gets strong.
func (t *tool) warned(topic string, firm Level) bool {
	for was := Low; was <= High; was++ {
		if was >= Medium && slices.Contains(t.Warned, hash(topic, was.String(), was.String())) || firm < Medium && slices.Contains(t.Warned, hash(topic, was.String(), Low.String())) {
			return true
		}
	}
	return false
}

// reportSilence weighs, when a session ends, the tools that failed and never answered again.
func (d *Detector) reportSilence(s *State, e *analysis.Event) {
	var chain []schemas.Link
	var details map[string]string
	for _, t := range s.Tools {
		if t.Failing == nil {
			continue
		}
		// A checkpoint from before the sum kept only a failure that was worth a warning.
		if r := t.Baseline.run("failing"); r == nil || len(r.Answers) == 0 {
			t.Baseline.Sum = float32(d.bound)
		}
		t.Baseline.Sum += float32(d.weights[term{check: "never-recovered"}])
		if level := d.bound.level(float64(t.Baseline.Sum)); level >= d.threshold {
			chain, details = append(chain, *t.Failing), d.details(t, level, "never-recovered")
		}
		t.Failing = nil
	}
	if len(chain) > 0 {
		e.Raise(ruleDenial, schemas.Warning, schemas.Evidence{
			Reason: "A tool that had always answered failed without saying why, and had not answered again when the session ended.", Chain: chain, Details: details,
		})
	}
}

func entityOf(args []analysis.Field) string {
	var parts []string
	for _, arg := range args[:min(len(args), maxEchoes)] {
		parts = append(parts, analysis.Clip(arg.Key+"="+arg.Value, 120))
	}
	return strings.Join(parts, ", ")
}
