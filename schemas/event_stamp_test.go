package schemas

import (
	"encoding/json"
	"testing"
)

// These are as earlier releases wrote an emitter's unknown fields, and as emitters may send them.
func TestUnknownFieldsDoNotPassForTheStamp(t *testing.T) {
	values := []string{`"bob@pc"`, `true`, `"true"`, `7`, `{"a":[1]}`, `["x"]`}
	for _, token := range values {
		for _, verified := range values {
			fields := `"token":` + token + `,"verified":` + verified
			for _, line := range []string{
				`{"v":1,"session":"s","kind":"call","tenant":"acme","user":"bob","claimed_token":1,` + fields + `}`,
				`{` + fields + `,"claimed_token":1,"session":"s","kind":"call"}`,
				`{"session":"s","token":` + token + `,"claimed_token":1,"verified":` + verified + `,"kind":"call"}`,
			} {
				var e, again Event
				if err := json.Unmarshal([]byte(line), &e); err != nil || e.Token != "" || e.Verified || string(e.Extra["token"]) != token {
					t.Fatalf("%s gives %+v, %v", line, e, err)
				}
				e.Token = "laptops"
				written := e.AppendJSON(nil)
				var plain struct{ Token, Verified any }
				if err := json.Unmarshal(written, &plain); err != nil || plain.Token != "laptops" || plain.Verified != false {
					t.Fatalf("any other reader of %s sees %+v, %v", written, plain, err)
				}
				err := json.Unmarshal(written, &again)
				if err != nil || again.Token != "laptops" || again.Verified || string(again.Extra["claimed_token"]) != "1" ||
					string(again.Extra["claimed_claimed_token"]) != token || string(again.Extra["claimed_verified"]) != verified {
					t.Fatalf("%s gives %+v, %v", written, again, err)
				}
			}
		}
	}
}
