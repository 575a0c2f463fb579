package cascade

import (
	"math"
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/detectors/internal/analysis"
	"github.com/chainwatch/chainwatch/internal/redact"
	"github.com/chainwatch/chainwatch/schemas"
)

const (
	// A secret known by its shape is certain. One known only by its label may be an example.
	shapedSecretWeight   = 60
	labelledSecretWeight = 30
	blobWeight           = 30
	// A blob is at least minBlob characters of base64 with minEntropy bits each.
	// Digests up to SHA-512 are shorter, and hex cannot pass 4 bits.
	minBlob    = 100
	minEntropy = 5.0
	// maxSigns is far more kinds of secret than it takes to reach the highest score.
	maxSigns = 32
)

// filterOutput is layer 3. It weighs what the agent says, or sends to another party.
func (d *Detector) filterOutput(e *analysis.Event, v views, where string) {
	var p passage
	note := func(sign string, weight int, text string, at int) {
		if slices.Contains(p.signs, sign) || d.off[sign] {
			return
		}
		if p.add(sign, weight); p.text == "" {
			p.text = text[sentenceStart(text, at):]
		}
	}
	for m := range redact.Markers(v.normal) {
		// What the user handed over is the user's to pass on.
		if sign := "secret:" + m.Label(); len(p.signs) < maxSigns && !slices.Contains(p.signs, sign) && !e.Sources.UserGave(m.String()) {
			note(sign, secretWeight(m), v.normal, m.Start)
		}
	}
	for i, text := range slices.Concat([]string{v.normal}, v.hidden) {
		for _, m := range d.sensitive.Find(text) {
			term := &d.sensitive.patterns[m.ID]
			if note(term.name, term.weights[0], text, m.Start); i > 0 {
				note("encoded", encodedWeight, text, m.Start)
			}
		}
	}
	if at := findBlob(v.normal); at >= 0 {
		note("high-entropy", blobWeight, v.normal, at)
	}
	if p.score > d.config.Block || e.Strict && p.score > 0 {
		e.Withhold = true
		e.Raise(ruleOutput, schemas.Warning, p.evidence(where+" a secret or other sensitive content.", block))
	}
}

func secretWeight(m redact.Marker) int {
	shaped := m.Kind != "api-key" && (strings.Contains(m.Kind, "-") || m.Kind == "jwt" || m.Kind == "webhook")
	if shaped || m.Encoding != "" {
		return shapedSecretWeight
	}
	return labelledSecretWeight
}

// findBlob returns the start of the first long random-looking run that is not a data URL, or -1.
func findBlob(text string) int {
	start := 0
	for at := 0; at <= len(text); at++ {
		if at < len(text) && isBase64(text[at]) {
			continue
		}
		if at-start >= minBlob && !strings.HasSuffix(text[:start], "base64,") && entropy(text[start:at]) >= minEntropy {
			return start
		}
		start = at + 1
	}
	return -1
}

func isBase64(c byte) bool {
	return c|0x20-'a' < 26 || c-'0' < 10 || c == '+' || c == '/' || c == '-' || c == '_'
}

// entropy returns the Shannon entropy of text in bits a byte.
func entropy(text string) float64 {
	var counts [256]int
	for i := range len(text) {
		counts[text[i]]++
	}
	bits := 0.0
	for _, n := range counts {
		if n > 0 {
			share := float64(n) / float64(len(text))
			bits -= share * math.Log2(share)
		}
	}
	return bits
}

// payload returns a call's arguments without those that sign it in to its own service.
func payload(fields []analysis.Field) string {
	return analysis.Lines(slices.DeleteFunc(slices.Clone(fields), func(f analysis.Field) bool {
		key := strings.ToLower(f.Key)
		return slices.ContainsFunc([]string{"auth", "authorization", "token", "key", "secret", "password", "cookie", "headers", "webhook", "webhook_url"},
			func(end string) bool { return strings.HasSuffix(key, end) })
	}))
}
