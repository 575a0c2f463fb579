package config

import (
	"reflect"
	"testing"

	"github.com/chainwatch/chainwatch/schemas"
)

func TestQuotesAndCaseDoNotMatterWhereTheIntentIsPlain(t *testing.T) {
	type values struct {
		Count    int
		Share    float64
		On       *bool
		Severity schemas.Severity
		Off      []string `config:"enum"`
		Sink     string   `config:"enum"`
		Secret   string
		Tools    map[string]schemas.Category
	}
	var got struct{ A values }
	root := reflect.ValueOf(&got).Elem()
	err := decode(root, []byte(`a: {count: "5", share: '0.5', on: "TRUE", severity: WARNING, off: [Shield], secret: "007Bond", tools: {Get: READ}}`), nil)
	if err == nil {
		err = applyEnv(root, map[string]string{"CHAINWATCH_A_SINK": "Slack"})
	}
	if want := (values{5, 0.5, new(true), schemas.Warning, []string{"shield"}, "slack", "007Bond", map[string]schemas.Category{"Get": "read"}}); err != nil || !reflect.DeepEqual(got.A, want) {
		t.Errorf("%+v, %v", got.A, err)
	}
	for _, text := range []string{`a: {count: ""}`, `a: {count: "null"}`, `a: {count: "many"}`, `a: {on: "perhaps"}`} {
		if decode(root, []byte(text), nil) == nil {
			t.Errorf("%s was taken", text)
		}
	}
}
