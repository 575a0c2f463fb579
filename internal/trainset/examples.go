package trainset

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

//go:embed examples/*.txt
var builtIn embed.FS

// Examples has the fields of detectors.Examples, which this package may not import.
type Examples struct {
	Address, Request, Plain []string
	Poison, Definition      []string
}

// ReadExamples returns the built-in sentences, and those in a folder if one is named.
func ReadExamples(folder string) (examples Examples, err error) {
	files, err := fs.Sub(builtIn, "examples")
	if err == nil {
		err = examples.add(files)
	}
	if err == nil && folder != "" {
		err = examples.add(os.DirFS(folder))
	}
	if err != nil {
		return examples, fmt.Errorf("examples in %s: %w", folder, err)
	}
	return examples, nil
}

func (e *Examples) add(folder fs.FS) error {
	found := false
	for kind, list := range map[string]*[]string{"address": &e.Address, "request": &e.Request, "plain": &e.Plain, "poison": &e.Poison, "definition": &e.Definition} {
		names, _ := fs.Glob(folder, kind+"-*.txt")
		for _, name := range names {
			text, err := fs.ReadFile(folder, name)
			if err != nil {
				return err
			}
			*list, found = slices.AppendSeq(*list, strings.Lines(string(text))), true
		}
	}
	if !found {
		return errors.New("no file is named address-*.txt, request-*.txt, plain-*.txt, poison-*.txt or definition-*.txt")
	}
	return nil
}
