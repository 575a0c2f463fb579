package releasetest

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// apidiff does not look inside an internal type, though a caller can set detectors.Config.Shield's fields.
func TestReleasedFields(t *testing.T) {
	list := exec.Command("go", "list", "-export", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", "./...")
	list.Dir, list.Stderr = Root(t), os.Stderr
	output, err := list.Output()
	must(t, err)
	var lines []string
	for line := range strings.Lines(string(output)) {
		row := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		if row[1] == "main" || isInternal(row[0]) {
			continue
		}
		open := func(string) (io.ReadCloser, error) { return os.Open(row[2]) }
		pkg, err := importer.ForCompiler(token.NewFileSet(), "gc", open).Import(row[0])
		must(t, err)
		lines = append(lines, reachable(pkg)...)
	}
	Keeps(t, "fields.txt", lines)
}

func isInternal(pkg string) bool {
	return strings.HasPrefix(pkg, "github.com/chainwatch/") && slices.Contains(strings.Split(pkg, "/"), "internal")
}

// reachable lists the fields of internal types by the way that a caller gets to them, so that
// such a type may move or change its name. One that is exported by an alias keeps its methods too.
func reachable(pkg *types.Package) []string {
	var w walker
	for _, name := range pkg.Scope().Names() {
		object, isType := pkg.Scope().Lookup(name).(*types.TypeName)
		if isType && object.Exported() {
			w.skip = append(w.skip, types.Unalias(object.Type()))
		}
	}
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		object, at := pkg.Scope().Lookup(name), path.Base(pkg.Path())+"."+name
		named, isNamed := types.Unalias(object.Type()).(*types.Named)
		if _, isType := object.(*types.TypeName); !isType || !isNamed {
			w.walk(at, object.Type(), false)
			continue
		}
		aliased := isInternal(named.Obj().Pkg().Path())
		w.walk(at, named.Underlying(), aliased)
		for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
			if method.Obj().Exported() {
				w.member(at+"."+method.Obj().Name(), method.Type(), aliased)
			}
		}
	}
	return w.lines
}

type walker struct {
	lines []string
	// skip holds the types that are listed under a name of their own, and those that the walk is inside of.
	skip []types.Type
}

func (w *walker) member(at string, t types.Type, internal bool) {
	if internal {
		w.lines = append(w.lines, at+" "+shape(t))
	}
	w.walk(at, t, false)
}

func (w *walker) walk(at string, t types.Type, internal bool) {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if pkg := t.Obj().Pkg(); pkg != nil && isInternal(pkg.Path()) && !slices.Contains(w.skip, types.Type(t)) {
			w.skip = append(w.skip, t)
			w.walk(at, t.Underlying(), true)
			w.skip = w.skip[:len(w.skip)-1]
		}
	case *types.Struct:
		for field := range t.Fields() {
			if field.Exported() {
				w.member(at+"."+field.Name(), field.Type(), internal)
			}
			if field.Embedded() {
				w.walk(at, field.Type(), internal)
			}
		}
	case *types.Signature:
		for i := range t.Results().Len() {
			w.walk(fmt.Sprintf("%s()%d", at, i), t.Results().At(i).Type(), false)
		}
	case interface{ Elem() types.Type }:
		w.walk(at, t.Elem(), internal)
	}
}

// shape writes a type without the names of internal types and of parameters.
func shape(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		if pkg := t.Obj().Pkg(); pkg != nil && isInternal(pkg.Path()) {
			if basic, ok := t.Underlying().(*types.Basic); ok {
				return "internal " + basic.Name()
			}
			return "internal " + strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%T", t.Underlying()), "*types."))
		}
	case *types.Struct:
		return "struct"
	case *types.Pointer:
		return "*" + shape(t.Elem())
	case *types.Slice:
		return "[]" + shape(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), shape(t.Elem()))
	case *types.Map:
		return "map[" + shape(t.Key()) + "]" + shape(t.Elem())
	case *types.Signature:
		return "func" + shape(t.Params()) + " " + shape(t.Results())
	case *types.Tuple:
		var parts []string
		for v := range t.Variables() {
			parts = append(parts, shape(v.Type()))
		}
		return "(" + strings.Join(parts, ", ") + ")"
	}
	return types.TypeString(t, (*types.Package).Name)
}

type only struct{ pkg *types.Package }

func (o only) Import(string) (*types.Package, error) { return o.pkg, nil }

func TestOnlyALostFieldCounts(t *testing.T) {
	compile := func(name, source string, imported *types.Package) *types.Package {
		files := token.NewFileSet()
		file, err := parser.ParseFile(files, "", source, 0)
		must(t, err)
		pkg, err := (&types.Config{Importer: only{imported}}).Check("github.com/chainwatch/"+name, files, []*ast.File{file}, nil)
		must(t, err)
		return pkg
	}
	fields := func(name, source string) []string {
		inner := compile("internal/"+name, "package in; "+source, nil)
		return reachable(compile("p", `package p; import "in"; type Config struct{ In in.Config }`, inner))
	}
	wantMissing(t,
		fields("a", "type Config struct{ Size, Gone int; Rules []Rule; own int }; type Rule struct{ Name string; Next *Rule }"),
		fields("b", "type Config struct{ Size, New int; Rules []Entry }; type Entry struct{ Name []byte; Next *Entry }"),
		"p.Config.In.Gone int", "p.Config.In.Rules.Name string")
}
