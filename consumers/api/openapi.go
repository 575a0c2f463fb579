package api

import (
	"embed"
	"strings"
)

//go:embed openapi*.yaml
var openAPIFiles embed.FS

var openAPI = func() string {
	whole, _ := openAPIFiles.ReadFile("openapi.yaml")
	text := string(whole)
	for _, name := range []string{"tokens", "policies", "emitters", "privacy", "audit"} {
		part, _ := openAPIFiles.ReadFile("openapi_" + name + ".yaml")
		paths, schemas, _ := strings.Cut(strings.TrimPrefix(string(part), "paths:\n"), "components:\n  schemas:\n")
		text = strings.Replace(text, "  /v1/openapi.yaml:\n", paths+"  /v1/openapi.yaml:\n", 1) + schemas
	}
	return text
}()
