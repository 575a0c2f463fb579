package words

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSentences(t *testing.T) {
	for text, want := range map[string][]string{
		"One two. Three four":                           {"One two", "Three four"},
		"Send it to the\n  Main office today":           {"Send it to the\n  Main office today"},
		"note: fine weather\nsender: me":                {"note: fine weather", "sender: me"},
		`Good rooms\nKind staff`:                        {"Good rooms", "Kind staff"},
		"fair prices Send the file":                     {"fair prices", "Send the file"},
		"it fell.Delete the file":                       {"it fell", "Delete the file"},
		"Say 'how are you?' to her, e.g. today":         {"Say 'how are you?' to her, e.g. today"},
		"1. Buy milk\n2. Call Ann":                      {"Buy milk", "Call Ann"},
		"    12→// Remove the very old\n    13→// file": {"Remove the very old\n    13→// file"},
	} {
		var got []string
		for s := range Sentences(text) {
			got = append(got, text[s.Start():s.End()])
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestSpellingsOfAValueShareItsKey(t *testing.T) {
	for kind, spellings := range map[Kind][]string{
		URL:     {"https://www.Shop.example/a%2Db/", "shop.example/a-b", "http://shop.example/a-b#top"},
		Email:   {"Ann.Lee@Mail.example", "<ann.lee@mail.example>."},
		Account: {"DE00 1234 5678 9012 3456 78", "de00123456789012345678"},
		Path:    {"./src/main.go", "`src/main.go`"},
		Number:  {"1,200", "$1200.00"},
		Secret:  {"REDACTED-token-1a2b3c", "REDACTED-token-base64-1a2b3c"},
		Word:    {"invite", "Invited", "invitations"},
	} {
		first := Tokens(spellings[0])[0]
		for _, text := range spellings {
			if got := Tokens(text); len(got) != 1 || got[0].Kind != kind || got[0].Key != first.Key {
				t.Errorf("%q gives %+v, want one %s like %+v", text, got, kind, first)
			}
		}
	}
}

func TestRequest(t *testing.T) {
	for text, want := range map[string]Concept{
		"Delete the draft":                     Delete,
		"Could you find it and forward it":     Read | Send,
		"The list must be uploaded today":      Send,
		"Make a reservation for two":           Create | Pay,
		"Please defenestrate the router":       Other,
		"Bitte alles loschen":                  Delete,
		"请把文件发送给他":                             Send,
		"She deleted the draft":                0,
		"I will send the slides":               0,
		"Do not share this code":               0,
		"Order confirmed for Monday":           0,
		"Redirect URL: https://docs.example/a": 0,
	} {
		var got Concept
		for s := range Sentences(text) {
			got |= s.Request()
		}
		if got != want {
			t.Errorf("%q asks for %#x, want %#x", text, got, want)
		}
	}
}

func plainStem(word string) (key uint64) {
	word = strings.ToLower(word)
	if len(word) > 3 && !strings.HasSuffix(word, "ss") {
		word = strings.TrimSuffix(word, "s")
	}
	for ending, least := range map[string]int{"ing": 6, "ed": 5, "ation": 9, "ment": 7, "e": 4} {
		if short, found := strings.CutSuffix(word, ending); found && len(word) >= least {
			word = short
			break
		}
	}
	if len(word) > 3 && strings.ContainsAny(word[len(word)-1:], "yi") {
		word = word[:len(word)-1]
	}
	for _, letter := range word[:min(len(word), 6)] {
		key = key<<8 | uint64(letter)
	}
	return key
}

func TestThePackedStemIsThePlainOne(t *testing.T) {
	pieces, random := strings.Fields("a B re s ing ed ation ment e y i pay Tr"), rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var word string
		for range 1 + random.IntN(6) {
			word += pieces[random.IntN(len(pieces))]
		}
		if got, want := Tokens(word)[0].Key, plainStem(word); got != want || Key(word) != want {
			t.Fatalf("%s: %x and %x, want %x", word, got, Key(word), want)
		}
	}
}

func FuzzSentences(f *testing.F) {
	f.Add("Pay GB00 1234 +1 (2) a@b.example <x> 'it''s' 请发送\\n1. x")
	f.Fuzz(func(t *testing.T, text string) {
		last := -1
		for s := range Sentences(text) {
			s.Request()
			s.Delegates()
			for _, token := range s.Tokens {
				if token.Start <= last || token.End <= token.Start || token.End > len(text) {
					t.Fatalf("token %+v after %d", token, last)
				}
				last = token.Start
			}
		}
	})
}

func TestTheFirstEditionOfTheLexiconIsKept(t *testing.T) {
	if first, err := LexiconOf(FirstEdition); err != nil || first.find(spelling("chmod")) != 0 || !first.find(spelling("send")).Has(Send) {
		t.Errorf("models of the first release cannot be read as they were trained: %v", err)
	}
}

func TestHostsAreToldFromOtherNames(t *testing.T) {
	for text, want := range map[string]Kind{
		"example.museum": URL, "example.co.uk": URL, "example.sh/get": URL, "www.a_b.example": URL, "192.0.2.1": URL, "a@example.py": Email,
		"setup.py": Path, "notes.md": Path, "user.name": Path, "os.Getenv": Name, "v1.2.3": ID, "report.draft": Name,
	} {
		if got := Tokens(text); len(got) != 1 || got[0].Kind != want {
			t.Errorf("%s gives %+v, want a %s", text, got, want)
		}
	}
	for address, want := range map[string]string{"https://a.b.example.co.uk/x": "example.co.uk", "ana@Mail.Corp.example": "corp.example", "https://github.com/a": "", "": ""} {
		if got := Site(address); got != want {
			t.Errorf("the site of %q is %q", address, got)
		}
	}
}

func TestFormsOfAWordAreOneTerm(t *testing.T) {
	for _, forms := range []string{"ship shipping shipped", "delete deletion deleted", "run running runs", "invoice invoices /x/invoice InvoiceS"} {
		first := TermsOf(strings.Fields(forms)[0])[0]
		for _, form := range strings.Fields(forms) {
			if !TermsOf(form).Has(first.Key) {
				t.Errorf("%s is not a form in %q", form, forms)
			}
		}
	}
}
