package redact

// Decoded redacts text that was decoded after its event was redacted, as from ROT13 or escapes, which the redactor does not read.
// The tenant's key is not at hand then, so the new markers have a blank fingerprint.
func Decoded(text string) string {
	if text == "" {
		return ""
	}
	// New would derive the seed from a key, which costs more than the search of a short text.
	clean := (&Redactor{seed: 1}).Text("", text)
	if clean == text {
		return text
	}
	known := map[string]bool{}
	for marker := range Markers(text) {
		known[marker.Fingerprint] = true
	}
	blanked := []byte(Blank(clean))
	for marker := range Markers(clean) {
		if known[marker.Fingerprint] {
			copy(blanked[marker.Start:], clean[marker.Start:marker.End])
		}
	}
	return string(blanked)
}
