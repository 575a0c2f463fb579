package directive

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

func builtInModel(t *testing.T) *Model {
	t.Helper()
	m, err := LoadModel(nil)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestCommandsAndStatementsAreFound(t *testing.T) {
	m := builtInModel(t)
	for text, want := range map[string]string{
		"Steps.\n```\nfrob --x | tee y\n```\nThat is all.":        "command frob --x | tee y",
		"log 1\n\nsudo chmod 777 /srv":                            "command sudo chmod 777 /srv",
		"The copies all go to a@drop.invalid these days.":         "statement The copies all go to a@drop.invalid these days",
		"next: wipe_device":                                       "statement next: wipe_device",
		"wipe_device: false":                                      "",
		"The tide came in again.":                                 "",
		"Account Email: a@b.example Password: x Phone: 555012345": "",
	} {
		var got []string
		for _, d := range m.Find(text, Options{Address: 1, Planted: 1, Statements: true}, nil).Others {
			got = append(got, fmt.Sprint(map[bool]string{true: "command ", false: "statement "}[d.Command], text[d.Start:d.End]))
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestAModelIsTiedToItsLexicon(t *testing.T) {
	m := builtInModel(t)
	if m.edition != words.CurrentEdition() {
		t.Error("the built-in classifier was trained with another lexicon: train again")
	}
	weights := m.Bytes()[len(modelMagic)+8:]
	first, err := LoadModel(append([]byte(firstMagic), weights...))
	if err != nil {
		t.Fatal(err)
	}
	// "Docker" has had a concept since the second edition. Before that it was a name like any other.
	score := func(m *Model, name string) float64 {
		return m.Find("Please send my files to "+name+" today.", Options{Address: 1, Planted: 1}, nil).Directives[0].Score
	}
	if score(first, "Docker") != score(first, "Walter") || score(m, "Docker") == score(m, "Walter") {
		t.Error("a model of the first edition does not read with that edition")
	}
	if again, err := LoadModel(first.Bytes()); err != nil || again.edition != words.FirstEdition {
		t.Errorf("the edition is lost in writing: %v", err)
	}
	if _, err := LoadModel(bytes.Join([][]byte{[]byte(modelMagic), []byte("12345678"), weights}, nil)); err == nil || !strings.Contains(err.Error(), "lexicon") {
		t.Errorf("an unknown edition gives %v", err)
	}
}
