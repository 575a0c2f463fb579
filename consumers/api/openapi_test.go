package api

import (
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v3"
)

// spec is the OpenAPI file. Every answer in these tests is checked against it.
type spec struct {
	operations map[string]bool
	compiler   *jsonschema.Compiler
}

func loadSpec(t *testing.T) *spec {
	t.Helper()
	var document map[string]any
	if err := yaml.Unmarshal([]byte(openAPI), &document); err != nil {
		t.Fatal(err)
	}
	s := &spec{map[string]bool{}, jsonschema.NewCompiler()}
	for path, methods := range document["paths"].(map[string]any) {
		for method := range methods.(map[string]any) {
			s.operations[strings.ToUpper(method)+" "+path] = true
		}
	}
	closeObjects(document)
	if err := s.compiler.AddResource("file:///openapi.json", document); err != nil {
		t.Fatal(err)
	}
	return s
}

// closeObjects makes a field that the file does not describe an error.
func closeObjects(value any) {
	object, _ := value.(map[string]any)
	for _, inner := range object {
		closeObjects(inner)
	}
	if object["type"] == "object" && object["additionalProperties"] == nil {
		object["additionalProperties"] = false
	}
}

func (s *spec) check(t *testing.T, pattern string, status int, contentType, body string) {
	t.Helper()
	escape := func(key string) string { return url.PathEscape(strings.ReplaceAll(key, "/", "~1")) }
	method, path, _ := strings.Cut(pattern, " ")
	response := "/paths/" + escape(path) + "/" + strings.ToLower(method) + "/responses/200"
	if status == 409 && strings.HasSuffix(path, "/triage") {
		response = strings.TrimSuffix(response, "200") + "409"
	} else if status != 200 {
		response = "/components/responses/Error"
	}
	schema, err := s.compiler.Compile("file:///openapi.json#" + response + "/content/" + escape(contentType) + "/schema")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(body) {
		value, err := jsonschema.UnmarshalJSON(strings.NewReader(line))
		if err == nil {
			err = schema.Validate(value)
		}
		if err != nil {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestOpenAPIListsExactlyTheRoutes(t *testing.T) {
	documented := loadSpec(t).operations
	for _, r := range (&server{}).routes() {
		if !documented[r.pattern] {
			t.Errorf("%s is not documented", r.pattern)
		}
		delete(documented, r.pattern)
	}
	// The command's tests check that a running system serves these.
	elsewhere := []string{"POST /v1/events", "POST /v1/traces", "POST /v1/logs", "POST /v1/enrol", "POST /v1/checkin", "GET /v1/policy", "GET /v1/alerts", "GET /v1/openapi.yaml", "GET /healthz"}
	for pattern := range documented {
		if !slices.Contains(elsewhere, pattern) {
			t.Errorf("%s is documented and is no route", pattern)
		}
	}
}
