package redact

import (
	"iter"
	"strings"
)

const (
	markerPrefix = "REDACTED-"
	// Fingerprints are consonants, so that under no key do they spell a word, a number or hex.
	fingerprintLetters = "bcdfghjkmnpqrtvz"
	fingerprintLength  = 12
	longestMarker      = 64
)

// Marker stands where a secret stood: REDACTED-KIND[-ENCODING]-FINGERPRINT.
// It is one plain word, so the JSON, URL or command around it parses as before.
type Marker struct {
	// Kind is the sort of secret, such as aws-key, private-key or password.
	Kind string
	// Encoding is base64, hex or url if the secret was encoded.
	Encoding string
	// Fingerprint is the same wherever a tenant's secret appears, whatever its
	// kind and encoding. It depends on the key: compare it, and do nothing else with it.
	Fingerprint string
	// Start and End place the marker in the text.
	Start, End int
}

// String returns the marker as it is written.
func (m Marker) String() string { return markerPrefix + m.Label() + "-" + m.Fingerprint }

// Label returns the kind with the encoding, which does not depend on the key.
func (m Marker) Label() string {
	if m.Encoding == "" {
		return m.Kind
	}
	return m.Kind + "-" + m.Encoding
}

// Markers yields the markers in text. Text that has none costs one substring search.
func Markers(text string) iter.Seq[Marker] {
	return func(yield func(Marker) bool) {
		for at := 0; ; {
			n := strings.Index(text[at:], markerPrefix)
			if n < 0 {
				return
			}
			m, ok := markerAt(text, at+n)
			if ok && !yield(m) {
				return
			}
			at += n + len(markerPrefix)
		}
	}
}

// MayHoldMarker spares a caller the copy of a document in which Markers would find none.
func MayHoldMarker(document []byte) bool { return strings.Contains(asString(document), markerPrefix) }

// inMarker reports whether the byte at i belongs to a marker.
func inMarker(text string, i int) bool {
	from := max(0, i-longestMarker)
	n := strings.LastIndex(text[from:min(len(text), i+len(markerPrefix))], markerPrefix)
	if n < 0 {
		return false
	}
	m, ok := markerAt(text, from+n)
	return ok && i < m.End
}

func markerAt(text string, start int) (Marker, bool) {
	if !strings.HasPrefix(text[start:], markerPrefix) {
		return Marker{}, false
	}
	from := start + len(markerPrefix)
	rest := text[from:min(len(text), start+longestMarker)]
	for i := 1; i+fingerprintLength < len(rest) && (is(rest[i], lower|digit) || rest[i] == '-'); i++ {
		fingerprint := rest[i+1 : i+1+fingerprintLength]
		if rest[i] != '-' || strings.Trim(fingerprint, fingerprintLetters) != "" {
			continue
		}
		m := Marker{Kind: rest[:i], Fingerprint: fingerprint, Start: start, End: from + i + 1 + fingerprintLength}
		for _, encoding := range [...]string{"-base64", "-hex", "-url"} {
			if kind, ok := strings.CutSuffix(rest[:i], encoding); ok {
				m.Kind, m.Encoding = kind, encoding[1:]
			}
		}
		return m, true
	}
	return Marker{}, false
}

// Blank gives all markers in text the same fingerprint. Whatever scores or
// hashes text should see it blanked, so that its answer does not depend on the key.
// Positions in the text stay as they were.
func Blank(text string) string {
	var blanked []byte
	for m := range Markers(text) {
		if blanked == nil {
			blanked = []byte(text)
		}
		copy(blanked[m.End-fingerprintLength:], "zzzzzzzzzzzz")
	}
	if blanked == nil {
		return text
	}
	return string(blanked)
}
