package excerpt

import (
	"cmp"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/decode"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/internal/textcut"
	"github.com/chainwatch/chainwatch/internal/work"
)

// maxDecoded is how many encoded stretches of one text are shown decoded.
const maxDecoded = 500

// Decoded is what an encoded stretch says.
type Decoded struct {
	// Encoding joins layers by "+", outermost first.
	Encoding string `json:"encoding"`
	// Original is the start of the stretch.
	Original string `json:"original"`
	Text     string `json:"text"`
}

// Decode returns the encoded stretches of a text with their secrets masked, and whether it left some out.
func Decode(text string) (all []Decoded, more bool) {
	runs, more := encodedRuns(text)
	for _, run := range runs[:min(len(runs), maxDecoded)] {
		all = append(all, Decoded{run.Encoding, textcut.Clip(text[run.Start:run.End], 200), masked(text, run)})
	}
	return all, more || len(runs) > maxDecoded
}

// encodedRuns finds what the detectors decode, in the order in which the stretches end, and reports whether it gave up on some.
func encodedRuns(text string) (runs []decode.Run, more bool) {
	budget := work.New(4*len(text) + 64<<10)
	runs = decode.Runs(text, budget)
	for i := range runs {
		for run, most := &runs[i], min(len(text), runs[i].End+len("==")); run.End < most && text[run.End] == '='; {
			run.End++ // base64's padding
		}
	}
	for _, disguise := range decode.Disguises(text) {
		runs = append(runs, disguise)
		for _, inner := range decode.Runs(disguise.Text, budget) {
			runs = append(runs, decode.Run{Encoding: disguise.Encoding + "+" + inner.Encoding, Start: disguise.Start, End: disguise.End, Text: inner.Text})
		}
	}
	slices.SortStableFunc(runs, func(a, b decode.Run) int { return cmp.Compare(a.End, b.End) })
	return runs, budget.Exceeded()
}

// masked returns a run's text as the redactor would have left it, had it stood there in the clear. A label before it counts.
func masked(text string, run decode.Run) string {
	const labelBytes = 100
	label := text[boundary(text, max(0, run.Start-labelBytes)):run.Start]
	label = label[strings.LastIndexByte(label, '\n')+1:]
	// The label may be glued to the text and hide its shape, so the text is first searched alone.
	return strings.TrimPrefix(redact.Decoded(label+redact.Decoded(run.Text)), label)
}
