package custom

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"go.yaml.in/yaml/v3"
)

const (
	// costLimit bounds one evaluation. A unit is an operation, itemsPerUnit of a list, or bytesPerUnit of text.
	// CEL's own counting takes time that grows with the square of a loop's length, so operations must be dear.
	costLimit    = 10_000
	itemsPerUnit = 16
	bytesPerUnit = 2048
	// maxExpression is in characters.
	maxExpression = 8 << 10
)

var (
	listName   = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	undeclared = regexp.MustCompile(`^undeclared reference to '(\w+)'`)
)

// expression is a compiled piece of CEL.
type expression struct {
	Text    string
	program cel.Program
}

type compiler struct {
	// events is the environment of rules, and alerts that of tunings, which also see the alert.
	events, alerts *cel.Env
	names          []string
	lines          []string
}

func newCompiler(text string, lists map[string][]string) (c *compiler, err error) {
	c = &compiler{lines: strings.Split(text, "\n")}
	options := append(functions(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxExpression),
		cel.ASTValidators(cel.ValidateRegexLiterals(), cel.ValidateDurationLiterals(), cel.ValidateTimestampLiterals()))
	var ofAlerts []cel.EnvOption
	for name, v := range variables {
		if c.names = append(c.names, name); strings.HasPrefix(name, "alert.") {
			ofAlerts = append(ofAlerts, cel.Variable(name, v.typ))
		} else {
			options = append(options, cel.Variable(name, v.typ))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		if !listName.MatchString(name) {
			return nil, fmt.Errorf("the name of the list %q must be made of letters, digits and underscores", name)
		}
		c.names = append(c.names, "lists."+name)
		options = append(options, cel.Constant("lists."+name, textList, types.NewStringList(types.DefaultTypeAdapter, lists[name])))
	}
	slices.Sort(c.names)
	if c.events, err = cel.NewEnv(options...); err == nil {
		c.alerts, err = c.events.Extend(ofAlerts...)
	}
	return c, err
}

func (c *compiler) condition(env *cel.Env, node *yaml.Node) (*expression, error) {
	return c.compile(env, node, cel.BoolType)
}

// text compiles an optional expression that gives a string.
func (c *compiler) text(node *yaml.Node) (*expression, error) {
	if node == nil {
		return nil, nil
	}
	return c.compile(c.events, node, cel.StringType)
}

func (c *compiler) compile(env *cel.Env, node *yaml.Node, want *cel.Type) (*expression, error) {
	// YAML takes the ! of an unquoted negation for a tag, and drops it from the text.
	if node.Style&yaml.TaggedStyle != 0 || c.bareTag(node) {
		return nil, errorAt(node, "quote an expression that starts with ! and try again")
	}
	if node.Kind != yaml.ScalarNode || isNull(node) {
		return nil, errorAt(node, "an expression is needed here; quote one that starts with [ or {, or that holds a colon")
	}
	checked, issues := env.Compile(node.Value)
	if issues.Err() != nil {
		first, line := issues.Errors()[0], node.Line
		if node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 {
			line += max(1, first.Location.Line())
		}
		return nil, fmt.Errorf("line %d: %s", line, c.explain(first.Message, node.Value, first.Location.Line(), first.Location.Column()))
	}
	if got := checked.OutputType(); !got.IsExactType(want) && !got.IsExactType(cel.DynType) {
		return nil, errorAt(node, "the expression gives %s, and must give %s", got, want)
	}
	// A pattern that is not a literal could come from an attacker, and would be compiled at each event.
	for _, call := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.FunctionMatcher(overloads.Matches)) {
		if args := call.AsCall().Args(); args[len(args)-1].Kind() != ast.LiteralKind {
			return nil, errorAt(node, "the pattern of matches must be a literal")
		}
	}
	program, err := env.Program(checked, cel.EvalOptions(cel.OptOptimize), cel.CostTracking(costs{}), cel.CostLimit(costLimit))
	if err != nil {
		return nil, errorAt(node, "%w", err)
	}
	return &expression{strings.TrimSpace(node.Value), program}, nil
}

// bareTag reports whether the node starts with "! ", which leaves no trace in it.
func (c *compiler) bareTag(node *yaml.Node) bool {
	if node.Line > len(c.lines) {
		return false
	}
	line := []rune(c.lines[node.Line-1])
	return node.Column <= len(line) && line[node.Column-1] == '!'
}

// explain rewords CEL's message, which blames "event" for a slip in "event.tool".
func (c *compiler) explain(message, source string, line, column int) string {
	var rest string
	if lines := strings.Split(source, "\n"); line >= 1 && line <= len(lines) {
		runes := []rune(lines[line-1])
		rest = string(runes[min(max(column, 0), len(runes)):])
	}
	if match := undeclared.FindStringSubmatch(message); match != nil {
		var known []string
		for _, name := range c.names {
			if field, ok := strings.CutPrefix(name, match[1]+"."); ok {
				known = append(known, field)
			}
		}
		if message = match[0]; len(known) > 0 {
			message = fmt.Sprintf("%s has no such field (it has: %s)", match[1], strings.Join(known, ", "))
		}
		if match[1] == "alert" {
			message += "; only unless sees the alert"
		}
	}
	if rest == "" {
		return message
	}
	return fmt.Sprintf("at `%.40s`: %s", rest, message)
}

// eval gives nil, and no error, where the expression needs a key or an item that the event does not have.
func (x *expression) eval(in *input) (ref.Val, error) {
	value, _, err := x.program.Eval(in)
	if err != nil && (strings.HasPrefix(err.Error(), "no such key") || strings.HasPrefix(err.Error(), "index out of bounds")) {
		return nil, nil
	}
	return value, err
}

func (x *expression) holds(in *input) (bool, error) {
	value, err := x.eval(in)
	if value == nil || err != nil {
		return false, err
	}
	if value.Type() != types.BoolType {
		return false, errors.New("the condition gave neither true nor false")
	}
	return value == types.True, nil
}

// text gives "" for an expression that is absent.
func (x *expression) text(in *input) (string, error) {
	if x == nil {
		return "", nil
	}
	value, err := x.eval(in)
	if value == nil || err != nil {
		return "", err
	}
	text, ok := value.ConvertToType(types.StringType).(types.String)
	if !ok {
		return "", fmt.Errorf("%s gave no text", x.Text)
	}
	return string(text), nil
}

// costs charges each function by the size of its arguments.
type costs struct{}

func (costs) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	cost := uint64(1)
	for _, arg := range args {
		switch arg := arg.(type) {
		case types.String:
			cost += uint64(len(arg)) / bytesPerUnit
		case types.Bytes:
			cost += uint64(len(arg)) / bytesPerUnit
		case traits.Lister:
			// The macros map and filter append to a mutable list, an item at a time.
			if _, growing := arg.(traits.MutableLister); !growing {
				cost += uint64(max(0, arg.Size().(types.Int))) / itemsPerUnit
			}
		}
	}
	if function == overloads.Matches {
		cost *= 4
	}
	// A text is searched once for each pattern of a list.
	if function == "like" {
		text, _ := args[0].(types.String)
		if patterns, ok := args[1].(traits.Lister); ok {
			cost += uint64(len(text)) * uint64(max(0, patterns.Size().(types.Int))) / bytesPerUnit / itemsPerUnit
		}
	}
	return &cost
}
