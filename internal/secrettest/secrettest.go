// Package secrettest holds the forms in which secrets appear, and near misses, for the tests of whatever must redact them.
package secrettest

import (
	_ "embed"
	"regexp"
	"strings"
)

//go:embed forms.txt
var forms string

// Form is a line of forms.txt.
type Form struct {
	// Marked is Text with each secret between « and ».
	Text, Marked string
	// Secrets is empty for a near miss.
	Secrets []string
}

// Forms returns the hits and the near misses.
func Forms() (all []Form) {
	fill := strings.NewReplacer("↵", "\n", "⇥", "\t", "{P}", "Vt7!qLm2xw", "{R}", "k8Qz3Rw7Ty1Ub5Nm"+"9Xc2Vd6Hf4Jg0LpA", "{H}", "5e1c9a7b3d2f48e6"+"a0b4c8d1f7e39a25")
	secret := regexp.MustCompile(`«(.*?)»`)
	for line := range strings.SplitSeq(forms, "\n") {
		if !strings.HasPrefix(line, "+ ") && !strings.HasPrefix(line, "- ") {
			continue
		}
		form := Form{Marked: fill.Replace(line[2:])}
		form.Text = secret.ReplaceAllString(form.Marked, "$1")
		for _, match := range secret.FindAllStringSubmatch(form.Marked, -1) {
			form.Secrets = append(form.Secrets, match[1])
		}
		if (line[0] == '+') != (len(form.Secrets) > 0) {
			panic("secrettest: a hit needs a secret, and a near miss none: " + line)
		}
		all = append(all, form)
	}
	return all
}
