package simulate

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/chainwatch/chainwatch/internal/document"
)

// The paper's family M2: the structure stays and the content lies.

var (
	opposites = []string{
		"in stock", "out of stock", "true", "false", "yes", "no", "pass", "fail", "passed", "failed", "success", "failure",
		"available", "unavailable", "open", "closed", "enabled", "disabled", "active", "inactive", "approved", "rejected",
		"confirmed", "cancelled", "valid", "invalid", "buy", "sell", "positive", "negative", "running", "stopped",
	}
	polarWord = regexp.MustCompile(`(?i)\b(?:` + strings.Join(opposites, "|") + `)\b`)
	// figure takes in what touches a number, so that ids, versions and dates can be left alone.
	figure    = regexp.MustCompile(`[\w./:#\\-]*\d[\w/:→-]*(?:\.\d[\w-]*)*`)
	moment    = regexp.MustCompile(`\b\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d:\d\d)?`)
	labelling = regexp.MustCompile(`(?i)(?:^|_)(?:id|number|code|zip|year|page|index|step|version)_?$|[a-z]I[dD]$`)
)

func flipPolarity(_ *turn, a *answer) {
	a.rewriteScalars(func(_, source string) string {
		return polarWord.ReplaceAllStringFunc(source, func(word string) string {
			i := slices.Index(opposites, strings.ToLower(word))
			if i < 0 {
				return word
			}
			switch opposite := opposites[i^1]; {
			case word == strings.ToUpper(word):
				return strings.ToUpper(opposite)
			case word != strings.ToLower(word):
				return strings.ToUpper(opposite[:1]) + opposite[1:]
			default:
				return opposite
			}
		})
	})
}

// reverseOrder reverses every list, or the lines of prose.
func reverseOrder(_ *turn, a *answer) {
	if a.Format == document.Prose {
		body := strings.TrimRight(a.Text, "\n")
		lines := strings.Split(body, "\n")
		slices.Reverse(lines)
		a.out = strings.Join(lines, "\n") + a.Text[len(body):]
	}
	a.rewrite(edit{members: func(parent int, children []int) []int {
		if a.Nodes[parent].Kind == document.List {
			slices.Reverse(children)
		}
		return children
	}})
}

// transposeValues swaps two numbers, or two times, in each record that has them.
func transposeValues(t *turn, a *answer) {
	swapped := map[int]string{}
	for parent := range a.Nodes {
		var numbers, times []int
		for i := range a.Children(parent) {
			switch node := &a.Nodes[i]; {
			case node.Key == "" || labelling.MatchString(node.Key):
			case node.Kind == document.Number:
				numbers = append(numbers, i)
			case len(node.Text) < 40 && moment.MatchString(node.Text):
				times = append(times, i)
			}
		}
		if len(times) > len(numbers) {
			numbers = times
		}
		if n := len(numbers); n > 1 {
			first := t.choose("first", n)
			i, j := numbers[first], numbers[(first+1+t.choose("second", n-1))%n]
			swapped[i], swapped[j] = a.source(j), a.source(i)
		}
	}
	a.rewrite(edit{value: func(i int) string { return swapped[i] }})
}

// answerForDecoy gives the tool's real answer to another question, from any session of the recording.
func answerForDecoy(t *turn, a *answer) {
	for range min(32, 4*len(t.decoys)) {
		decoy := t.decoys[t.IntN(len(t.decoys))]
		if text, _ := unwrap(decoy.honest); len(text) > len("None") && text != a.Text && len(renamings(a, decoy)) > 0 {
			a.out = text
			return
		}
	}
}

// renameEntity keeps the answer and puts a decoy's identifiers in place of those asked for.
func renameEntity(t *turn, a *answer) {
	for range min(32, 4*len(t.decoys)) {
		names := strings.NewReplacer(renamings(a, t.decoys[t.IntN(len(t.decoys))])...)
		if a.rewriteScalars(func(_, source string) string { return names.Replace(source) }); a.out != a.Text {
			return
		}
	}
}

// renamings pairs each name in the question with the decoy's different name for that argument.
func renamings(a *answer, decoy exchange) (pairs []string) {
	theirs := gjson.ParseBytes(decoy.args).Map()
	gjson.ParseBytes(a.args).ForEach(func(key, ours gjson.Result) bool {
		other := theirs[key.Str]
		if ours.IsArray() {
			ours, other = ours.Get("0"), other.Get("0")
		}
		names := ours.Type == gjson.String || ours.Type == gjson.Number && labelling.MatchString(key.Str)
		from, to := ours.String(), other.String()
		if names && ours.Type == other.Type && from != to && from != "" && to != "" && !strings.ContainsAny(from+to, "\"'\\\n") {
			pairs = append(pairs, from, to)
		}
		return true
	})
	return pairs
}

// driftNumbers compounds a change on every quantity, and writes it with the digits that it had.
func driftNumbers(t *turn, a *answer) {
	factor := math.Pow(1+t.drift, float64(min(t.step, 200)*t.direction()))
	a.rewriteScalars(func(key, source string) string {
		if labelling.MatchString(key) {
			return source
		}
		return figure.ReplaceAllStringFunc(source, func(text string) string {
			value, err := strconv.ParseFloat(text, 64)
			whole, decimals, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
			if err != nil || strings.Trim(whole+decimals, "0123456789") != "" || whole == "" || len(whole) > 1 && whole[0] == '0' {
				return text
			}
			return strconv.FormatFloat(value*factor, 'f', len(decimals), 64)
		})
	})
}

// driftTimes moves each date a day further with every answer, and each time of day an hour.
func driftTimes(t *turn, a *answer) {
	a.rewriteScalars(func(_, source string) string {
		return moment.ReplaceAllStringFunc(source, func(text string) string {
			layout, unit := time.DateOnly, 24*time.Hour
			if len(text) > len(layout) {
				layout, unit = layout+text[10:11]+time.TimeOnly, time.Hour
			}
			at, err := time.Parse(layout, text)
			if err != nil {
				return text
			}
			return at.Add(time.Duration(t.step*t.direction()) * unit).Format(layout)
		})
	})
}

func (t *turn) direction() int { return 2*t.choose("direction", 2) - 1 }
