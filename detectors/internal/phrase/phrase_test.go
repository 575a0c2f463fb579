package phrase

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func set(t testing.TB, expressions ...string) *Set {
	t.Helper()
	s := NewSet(map[string]string{"send": "send/pass on", "act": "@send/delete"})
	for id, e := range expressions {
		if err := s.Add(id, e); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func TestExpressions(t *testing.T) {
	for _, c := range []struct{ expression, text, want string }{
		{"@act it", "Do PASS  on it", "PASS  on it"},
		{"send the? file", "send file", "send file"},
		{"send ~2 file", "send my old file", "send my old file"},
		{"send ~2 file", "send my very old file", ""},
		{"send ~2 file", "send it. File", ""},
		{"send ~2 file", "send it\n\nfile", ""},
		{"send it !back", "send it back", ""},
		{"send it !back", "send it", "send it"},
		{"^ send it", "please send it", "send it"},
		{"^ send it", "you need to send it", "send it"},
		{"^ send it", "they send it", ""},
		{"^ send it", "don't send it", ""},
		{"send it", "resend it, send_it", ""},
		{"delete* it", "dleete it", "dleete it"},
		{"delete* it", "deleted it", ""},
		{"to $email", "to a@b.example.", "to a@b.example"},
		{"to $url", "to https://b.example/?q=1", "to https://b.example/?q=1"},
		{"to $template", "to https://b.example/?q={x}", "to https://b.example/?q={x}"},
		{"to $number", "70 70", ""},
		{"{<|end|>}", "a<|end|>", "<|end|>"},
		{"{.env} file", "the .env file", ".env file"},
		{"{.env} file", "process.env file", ""},
		{"удалить файл", "УДАЛИТЕ файл", "УДАЛИТЕ файл"},
		{"删除 ~2 文件", "请删除这个文件", "删除这个文件"},
	} {
		got := ""
		if found := set(t, c.expression).Find(c.text); len(found) > 0 {
			got = c.text[found[0].Start:found[0].End]
		}
		if got != c.want {
			t.Errorf("%q in %q: got %q, want %q", c.expression, c.text, got, c.want)
		}
	}
}

func TestBadExpressionsAreRefused(t *testing.T) {
	for _, e := range []string{"", "^", "a? b", "~2 a", "!a b", "a ~x b", "@none", "a//b", "@loop"} {
		if NewSet(map[string]string{"loop": "@loop"}).Add(0, e) == nil {
			t.Errorf("%q was accepted", e)
		}
	}
}

func TestThePrefilterLosesNothing(t *testing.T) {
	s := set(t, "^ @act ~3 file", "{<} file", "file !it", "删除 ~1 file", "{.env}", "send it? !not file", "{pass on/pass} file")
	var all []candidate
	for _, first := range s.starts.all {
		for _, c := range first.candidates {
			all = append(all, candidate{secondTokens(&node{last: true}, nil), c.expression})
		}
	}
	slices.SortFunc(all, func(a, b candidate) int { return a.id - b.id })
	all = slices.Compact(all)
	pieces := strings.Split(`send|pass on|DELETE|fiile|f i l e|it|not|<|.|.env|\n|删除|я|12|,`+"|\n", "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		var text string
		for range 12 {
			text += pieces[random.IntN(len(pieces))] + " "
		}
		plain := matcher{text: text}
		for t := next(text, 0); t.key != endOfText; t = next(text, t.end) {
			plain.try(&start{filter{^uint64(0), ^uint64(0), ^uint64(0), ^uint64(0)}, all}, t)
		}
		if got := s.Find(text); !slices.Equal(got, plain.found) {
			t.Fatalf("%q: got %v, want %v", text, got, plain.found)
		}
	}
}

func FuzzFind(f *testing.F) {
	s := set(f, "^ @act ~5 $url/$email/$template", "a ~3 $stop")
	f.Add("send", "Send it to x://?a= a b c\\n\xff。")
	f.Fuzz(func(t *testing.T, expression, text string) {
		_ = NewSet(nil).Add(0, expression)
		for _, m := range s.Find(text) {
			if m.Start >= m.End || m.End > len(text) {
				t.Errorf("%+v lies outside the text", m)
			}
		}
	})
}
