package api

import (
	"embed"
	"io/fs"
	"strings"
)

//go:embed openapi*.yaml
var openAPIFiles embed.FS

// openAPI returns openapi.yaml with the paths and schemas of the parts beside it.
func openAPI() string {
	whole, _ := openAPIFiles.ReadFile("openapi.yaml")
	text := string(whole)
	names, _ := fs.Glob(openAPIFiles, "openapi_*.yaml")
	for _, name := range names {
		part, _ := openAPIFiles.ReadFile(name)
		paths, schemas, _ := strings.Cut(string(part), "components:\n  schemas:\n")
		text = strings.Replace(text, "\npaths:\n", "\n"+paths, 1) + schemas
	}
	return text
}
