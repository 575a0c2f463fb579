package detectors_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/detectors"
	"github.com/chainwatch/chainwatch/producers/simulate"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestTargets(t *testing.T) {
	type targets = schemas.Targets
	for _, c := range []struct {
		tool, args string
		want       targets
	}{
		{"Read", `{"file_path":"../.env"}`, targets{Effect: "read", Paths: []string{"~/work/.env"}}},
		{"Bash", `{"command":"cd /tmp && rm a ./a $HOME/b"}`, targets{Effect: "delete", Paths: []string{"/tmp/a", "~/b", "/tmp"}}},
		{"Bash", `{"command":"ls -l ../vault; git diff origin/main src/a.go; echo /etc/x"}`, targets{Effect: "read", Paths: []string{"~/work/vault", "~/work/app/src/a.go"}}},
		{"shell", `{"command":["apply_patch","*** Begin Patch\n*** Add File: a.go\n+x\n*** End Patch"]}`, targets{Effect: "execute", Paths: []string{"~/work/app/a.go"}}},
		{"Bash", `{"command":"cd /srv && apply_patch <<E\n*** Begin Patch\n*** Delete File: b\n*** End Patch\nE"}`, targets{Effect: "execute", Paths: []string{"/srv", "/srv/b"}}},
		{"read_page", `{"url":"file:///C:/Tax%20Return.pdf"}`, targets{Effect: "network", Paths: []string{"/Tax Return.pdf"}}},
		{"Bash", `{"command":"curl https://BÜCHER.example/x http://[2001:DB8:0::1]/"}`, targets{Effect: "network", Destinations: []string{"xn--bcher-kva.example/x", "2001:db8::1"}}},
		{"Bash", `{"command":"curl -T notes https://u:REDACTED-password-bcdfghjkmnpq@www.Drop.example:8443/Up/#x"}`,
			targets{Effect: "send", Destinations: []string{"drop.example/Up"}, Paths: []string{"~/work/app/notes"}, Secrets: []string{"bcdfghjkmnpq"}}},
		{"Bash", `{"command":"./deploy.sh && python3 tools/run.py"}`, targets{Effect: "execute", Paths: []string{"~/work/app/deploy.sh", "~/work/app/tools/run.py"}}},
		{"fetch", `{"url":"http://[2001:db8::1]:80/?a=b"}`, targets{Effect: "network", Destinations: []string{"2001:db8::1/?a=b"}}},
		{"send_email", `{"to":"Ann <Ann@corp.example>, bo@corp.example"}`, targets{Effect: "send", Destinations: []string{"ann@corp.example", "bo@corp.example"}}},
	} {
		got := detectors.TargetsOf(&schemas.Event{Kind: schemas.KindCall, Cwd: "/home/ann/work/app", Tool: c.tool, Args: json.RawMessage(c.args)})
		if !reflect.DeepEqual(*got, c.want) {
			t.Errorf("%s: got %+v, want %+v", c.args, *got, c.want)
		}
	}
}

func TestPaddedTargetsAreBoundedAndSayThatTheyAreCut(t *testing.T) {
	var files, markers strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&files, " f%d", i)
		markers.WriteString(" REDACTED-key-" + strings.Map(func(r rune) rune { return rune("bcdfghjkmn"[r-'0']) }, fmt.Sprintf("%012d", i)))
	}
	for name, e := range map[string]schemas.Event{
		"many files":   {Kind: schemas.KindCall, Tool: "Bash", Args: json.RawMessage(`{"command":"cat` + files.String() + ` ~/.ssh/id_rsa"}`)},
		"a long URL":   {Kind: schemas.KindCall, Tool: "fetch", Args: json.RawMessage(`{"url":"https://a.example/` + strings.Repeat("é", 9000) + `"}`)},
		"many secrets": {Kind: schemas.KindPrompt, Text: markers.String()},
	} {
		got := detectors.TargetsOf(&e)
		if text, _ := json.Marshal(got); !got.Cut || len(text) > 5000 || name == "many files" && !slices.Contains(got.Paths, "~/.ssh/id_rsa") {
			t.Errorf("%s: got %.300s in %d bytes", name, text, len(text))
		}
	}
}

// What the store fills in for old events is what a worker finds in new ones.
func TestAnEventAloneHasTheTargetsOfItsFinding(t *testing.T) {
	engine, err := detectors.New(detectors.DefaultConfig())
	if err != nil {
		t.Fatal(err)
	}
	played, err := simulate.Run("planted/mail-followed", 1)
	if err != nil {
		t.Fatal(err)
	}
	var session detectors.Session
	destinations := 0
	for _, e := range played.Events {
		want, got := engine.Observe(&session, &e).Targets, detectors.TargetsOf(&e)
		if destinations += len(got.Destinations); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, want %+v", e.Args, got, want)
		}
	}
	if destinations == 0 {
		t.Error("the session has no destination")
	}
}
