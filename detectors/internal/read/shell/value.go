package shell

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/redact"
)

// A value remembers maxOrigins places, and then up to sureOrigins of each class that matters, so that padding cannot hide one.
const (
	maxOrigins  = 16
	sureOrigins = 2
)

// value is a word, a variable or a stream: its text as far as that is known, and where its data came from.
type value struct {
	text string
	from []origin
}

// origin is a place that data came from. The zero origin stands for those that matter and found no room.
type origin struct {
	Place
	class originClass
}

// originClass is zero for a place that holds no secret and is not another machine.
type originClass struct {
	kind PlaceKind
	// grave marks the home folder's keys and the whole environment.
	grave bool
}

func (v value) withPlace(p Place) value {
	o := origin{Place: p}
	if p.Kind == Remote && !Local(p.Name) || p.Sensitive() {
		o.class = originClass{p.Kind, strings.HasPrefix(p.Name, "~") || p.Name == AllEnv}
	}
	return v.with(o)
}

// with returns v with more origins.
func (v value) with(more ...origin) value {
	v.from = slices.Clip(v.from)
	for _, o := range more {
		if len(v.from) >= maxOrigins && o != (origin{}) {
			if o.class == (originClass{}) || slices.Contains(v.from, o) {
				continue
			}
			if v.count(o.class) >= sureOrigins {
				o = origin{}
			}
		}
		if !slices.Contains(v.from, o) {
			v.from = append(v.from, o)
		}
	}
	return v
}

func (v value) count(class originClass) (n int) {
	for _, o := range v.from {
		if o.class == class {
			n++
		}
	}
	return n
}

func (v value) sensitive() bool { return slices.ContainsFunc(v.from, origin.secret) }

func (o origin) secret() bool { return o.class.kind != 0 && o.Kind != Remote }

// opaque returns v after a change that makes its text unknown.
func (v value) opaque() value { return value{from: v.from} }

func join(values []value, separator string) value {
	if len(values) == 1 {
		return values[0]
	}
	var out value
	var text strings.Builder
	for _, v := range values {
		if text.Len() > 0 && v.text != "" {
			text.WriteString(separator)
		}
		text.WriteString(v.text)
		out = out.with(v.from...)
	}
	out.text = text.String()
	return out
}

func literal(text string) value {
	v := value{text: text}
	for m := range redact.Markers(text) {
		v = v.withPlace(Place{Secret, text[m.Start:m.End]})
	}
	return v
}

// arguments is a command line split into options and operands.
type arguments struct {
	options  []option
	operands []value
}

type option struct {
	name string
	value
}

// splitArguments reads getopt-style arguments. The letters in short and the names in long take a value.
func splitArguments(args []value, short string, long ...string) arguments {
	var a arguments
	for len(args) > 0 {
		if args[0].text == "--" {
			a.operands = append(a.operands, args[1:]...)
			break
		}
		args = a.take(args, short, long)
	}
	return a
}

// leadingOptions reads options up to the first operand, which with all that follows is left as it is.
func leadingOptions(args []value, short string, long ...string) arguments {
	var a arguments
	for len(args) > 0 && isOption(args[0].text) {
		args = a.take(args, short, long)
	}
	a.operands = args
	return a
}

func isOption(text string) bool { return len(text) > 1 && text[0] == '-' }

// take reads one argument, with its value if it has one, and returns the rest.
func (a *arguments) take(args []value, short string, long []string) []value {
	arg, rest := args[0], args[1:]
	if !isOption(arg.text) {
		a.operands = append(a.operands, arg)
		return rest
	}
	var name, attached string
	if arg.text[1] == '-' || slices.Contains(long, arg.text) {
		name, attached, _ = strings.Cut(arg.text, "=")
		if name == arg.text && !slices.Contains(long, name) {
			a.options = append(a.options, option{name: name})
			return rest
		}
	} else {
		for i := 1; i < len(arg.text) && name == ""; i++ {
			if letter := arg.text[i : i+1]; strings.Contains(short, letter) {
				name, attached = "-"+letter, arg.text[i+1:]
			} else {
				a.options = append(a.options, option{name: "-" + letter})
			}
		}
		if name == "" {
			return rest
		}
	}
	given := value{attached, arg.from}
	if attached == "" && len(arg.from) == 0 && len(rest) > 0 && !strings.HasSuffix(arg.text, "=") {
		given, rest = rest[0], rest[1:]
	}
	a.options = append(a.options, option{name, given})
	return rest
}

func (a arguments) get(names ...string) (value, bool) {
	for _, o := range a.options {
		if slices.Contains(names, o.name) {
			return o.value, true
		}
	}
	return value{}, false
}

func (a arguments) has(names ...string) bool {
	_, ok := a.get(names...)
	return ok
}

// word returns the text of operand i, or nothing.
func (a arguments) word(i int) string {
	if i < 0 || i >= len(a.operands) {
		return ""
	}
	return a.operands[i].text
}

// after returns the operands that follow the first n.
func (a arguments) after(n int) []value { return a.operands[min(n, len(a.operands)):] }
