package policy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/bus"
	"github.com/chainwatch/chainwatch/internal/bus/bustest"
	"github.com/chainwatch/chainwatch/schemas"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, b *bus.Bus) *Book {
	book, err := Open(t.Context(), b, zerolog.Nop())
	must(t, err)
	return book
}

func set(t *testing.T, book *Book, scope Scope, choice Choice) {
	_, err := book.Set(t.Context(), scope, choice, "ann")
	must(t, err)
}

func TestTheNarrowestSettingWins(t *testing.T) {
	book, random := open(t, bustest.New(t)), rand.New(rand.NewPCG(1, 6))
	modes := []schemas.Mode{"", schemas.ModeWatch, schemas.ModeAsk, schemas.ModeBlock}
	// The last three have the same names in other places, and must never count.
	scopes := []Scope{{"acme", "", "dana"}, {"acme", "web", ""}, {"acme", "", ""}, {"other", "", "dana"}, {"acme", "dana", ""}, {"acme", "", "web"}}
	token, chosen := auth.Token{ID: "t", Tenant: "acme", User: "dana", Group: "web"}, make([]schemas.Mode, len(scopes))
	tags := map[string]schemas.Mode{}
	for range 100 {
		i := random.IntN(len(scopes))
		chosen[i] = modes[random.IntN(len(modes))]
		set(t, book, scopes[i], Choice{Mode: chosen[i]})
		var want schemas.Mode
		for j := 2; j >= 0; j-- {
			if chosen[j] != "" {
				want = chosen[j]
			}
		}
		got, err := book.For(token)
		if earlier, seen := tags[got.Tag]; err != nil || got.Mode != want || seen && earlier != want {
			t.Fatalf("%q gave %+v, %v", chosen, got, err)
		}
		tags[got.Tag] = want
	}
}

func TestARowThatCannotBeReadLeavesTheLastInForce(t *testing.T) {
	b := bustest.New(t)
	book, scope, token := open(t, b), Scope{Tenant: "acme"}, auth.Token{Tenant: "acme"}
	set(t, book, scope, Choice{Mode: schemas.ModeBlock})
	_, err := book.For(token)
	must(t, err)
	for row, cause := range map[string]string{
		`{"v":1,"tena`: "JSON", `{"v":2,"tenant":"acme"}`: "version", `{"v":1,"tenant":"acme","mode":"off"}`: "mode", `{"v":1,"tenant":"other","mode":"watch"}`: `"other"`,
	} {
		must(t, book.table.Put(t.Context(), scope.key(), []byte(row)))
		if got, err := book.For(token); err != nil || got.Mode != schemas.ModeBlock || !strings.Contains(book.Setting(scope).Problem, cause) {
			t.Errorf("%s: %+v, %v, %q", row, got, err, book.Setting(scope).Problem)
		}
		if _, err := open(t, b).For(token); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: a process that has no last policy said %v", row, err)
		}
	}
	must(t, book.table.Put(t.Context(), scope.key(), []byte(`{"v":2,"tenant":"acme","mode":"off"}`)))
	if got := open(t, b).Settings(); len(got) != 1 || got[0].Scope != scope || got[0].Mode != "" || got[0].Problem == "" {
		t.Errorf("after a restart, the tenant's admin sees %+v", got)
	}
}

const someID = "0123456789abcdef0123456789abcdef"

func TestVerdictsFollowTheMode(t *testing.T) {
	book, token := open(t, bustest.New(t)), auth.Token{Tenant: "acme"}
	reason := "Data left (rule R3, alert " + someID + ")"
	findings := []schemas.Finding{{Kind: schemas.KindCall, Block: reason}, {Kind: schemas.KindCall, Ask: reason}, {Kind: schemas.KindResult, Block: reason}, {Kind: schemas.KindCall}}
	for mode, want := range map[schemas.Mode]string{"": "B A B -", "block": "B A B -", "ask": "BA A - -", "watch": "- - - -"} {
		set(t, book, Scope{Tenant: "acme"}, Choice{Mode: mode, Contact: "#security"})
		var got []string
		for _, f := range findings {
			v, _ := book.Verdict(token, &f, "https://watch.example")
			got = append(got, map[string]string{"true false": "B", "false true": "A", "true true": "BA", "false false": "-"}[fmt.Sprint(v.Block, v.Ask)])
			if whole := reason + ". Details: https://watch.example/console/blocks/" + someID + " | Contact: #security"; (v.Block || v.Ask) != (v.Reason == whole) {
				t.Errorf("%s: the reason is %q", mode, v.Reason)
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%q: got %v, want %s", mode, got, want)
		}
	}
}

func TestALiftCoversOneStepOfOnePersonUntilItEnds(t *testing.T) {
	book := open(t, bustest.New(t))
	f := schemas.Finding{Tenant: "acme", Session: "s", User: "dana", Host: "laptop", Verified: true, Kind: schemas.KindCall, Block: "no", Fingerprint: "f"}
	lift, err := NewLift(SubjectOf(&f), someID, "", "ann", time.Hour)
	must(t, err)
	must(t, book.PutLift(t.Context(), lift))
	blocks := func(change string) bool {
		changed := f
		must(t, json.Unmarshal([]byte(change), &changed))
		v, _ := book.Verdict(auth.Token{Tenant: changed.Tenant}, &changed, "")
		return v.Block
	}
	if blocks(`{"session":"another","block":"for another reason"}`) {
		t.Error("the retry was blocked")
	}
	for _, change := range []string{`{"tenant":"other"}`, `{"user":"eve"}`, `{"host":"server"}`, `{"verified":false}`, `{"fingerprint":"g"}`} {
		if !blocks(change) {
			t.Errorf("%s was let through", change)
		}
	}
	lift.Expires = time.Now()
	if must(t, book.PutLift(t.Context(), lift)); !blocks(`{}`) {
		t.Error("the lift outlived its end")
	}
}
