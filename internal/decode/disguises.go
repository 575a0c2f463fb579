package decode

import "strings"

// Disguises returns the stretches of text in which Inspect finds tricks, each as a model would read it.
// The Encoding is "invisible characters" or "look-alike letters".
func Disguises(text string) []Run {
	// near is the largest gap between two disguised words of one stretch.
	const near, blank = 80, " \t\r\n"
	var runs []Run
	for at, floor := skipASCII(text, 0), 0; at < len(text); at = skipASCII(text, floor) {
		start, end := floor+strings.LastIndexAny(text[floor:at], blank)+1, len(text)
		if n := strings.IndexAny(text[at:], blank); n >= 0 {
			end = at + n
		}
		floor = end
		if _, tricks := Inspect(text[start:end]); !tricks.Any() {
			continue
		}
		if n := len(runs); n > 0 && start-runs[n-1].End <= near {
			runs[n-1].End = end
		} else {
			runs = append(runs, Run{Start: start, End: end})
		}
	}
	for i := range runs {
		run := &runs[i]
		var tricks Tricks
		run.Encoding = "invisible characters"
		if run.Text, tricks = Inspect(text[run.Start:run.End]); tricks == (Tricks{Homoglyphs: tricks.Homoglyphs}) {
			run.Encoding = "look-alike letters"
		}
	}
	return runs
}
