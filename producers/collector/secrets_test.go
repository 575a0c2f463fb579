package collector

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"

	"github.com/chainwatch/chainwatch/internal/auth"
	"github.com/chainwatch/chainwatch/internal/secrettest"
	"github.com/chainwatch/chainwatch/schemas"
)

func TestNoFormOfSecretReachesTheBusInAnyField(t *testing.T) {
	r, forms := newRig(t, nil), secrettest.Forms()
	var body []byte
	for i, form := range forms {
		text := form.Text
		document, _ := json.Marshal(map[string]string{"input": text})
		e := schemas.Event{
			Session: text, ID: text, CallID: text, ParentSession: text, Seq: int64(i), Kind: schemas.Kind(text), Source: text, Subagent: text, Origin: text,
			Text: text, Args: document, Result: document, Attrs: map[string]string{text: strconv.Itoa(i), "a": text},
			Extra: map[string]json.RawMessage{text: document},
		}
		body = append(e.AppendJSON(body), '\n')
	}
	if a := r.post(r.token("acme", auth.Emit), "", string(body)); a.Accepted != len(forms) {
		t.Fatalf("%+v", a)
	}
	published := r.published()
	for _, e := range published {
		line := string(e.AppendJSON(nil))
		for _, secret := range forms[e.Seq].Secrets {
			if strings.Contains(line, secret) {
				t.Errorf("%s is left in %s", secret, line)
			}
		}
	}
	if len(published) != len(forms) {
		t.Errorf("%d of %d events arrived", len(published), len(forms))
	}
}
