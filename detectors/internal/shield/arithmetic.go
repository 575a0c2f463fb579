package shield

import (
	"math"
	"slices"
	"strconv"
	"strings"
)

// readCalculation notes whether a question that is plain arithmetic got the right number.
func (w *walker) readCalculation() {
	if len(w.args) != 1 {
		return
	}
	want, ok := calculate(w.args[0].Value)
	if w.Calculates = ok; !ok || w.Class != Data {
		return
	}
	text := strings.TrimSpace(w.doc.Text)
	text = text[strings.LastIndexByte(text, ' ')+1:]
	if got, ok := quantity(text); ok {
		// The tool may round to the digits that it shows.
		_, decimals, _ := strings.Cut(text, ".")
		right := Trait{Key: hash("arithmetic"), Kind: Right}
		right.count(sign(math.Abs(got-want) <= math.Pow10(-len(decimals))+1e-6*math.Abs(want)))
		w.Traits = append(w.Traits, right)
	}
}

// readTotals notes, for the first lists of amounts, whether another field holds their sum.
func (w *walker) readTotals() {
	lists := 0
	for f := range w.Fields {
		field, sum := &w.Fields[f], 0.0
		if field.Seen < 2 || len(field.Values) != field.Seen || !field.Decimals || lists == 4 {
			continue
		}
		for _, value := range field.Values {
			sum += value
		}
		lists++
		w.trait(f, Adds).count(sign(slices.ContainsFunc(w.Fields, func(other Field) bool {
			return slices.ContainsFunc(other.Values, func(total float64) bool { return math.Abs(total-sum) < 0.005 })
		})))
	}
}

// calculate evaluates numbers joined by + - * / and brackets. A lone number is no calculation.
func calculate(text string) (float64, bool) {
	if text == "" || len(text) > entityBytes || text[0] > '9' || !strings.ContainsAny(text[1:], "+*/ ") {
		return 0, false
	}
	c := calculator{text}
	value := c.sum()
	return value, c.peek() == 0 && c.rest == "" && !math.IsNaN(value) && !math.IsInf(value, 0)
}

// calculator gives NaN for what it cannot read.
type calculator struct{ rest string }

func (c *calculator) peek() byte {
	if c.rest = strings.TrimLeft(c.rest, " "); c.rest == "" {
		return 0
	}
	return c.rest[0]
}

func (c *calculator) take(symbol byte) bool {
	if c.peek() != symbol {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *calculator) sum() float64 {
	for value := c.product(); ; {
		switch {
		case c.take('+'):
			value += c.product()
		case c.take('-'):
			value -= c.product()
		default:
			return value
		}
	}
}

func (c *calculator) product() float64 {
	for value := c.factor(); ; {
		switch {
		case c.take('*'):
			value *= c.factor()
		case c.take('/'):
			value /= c.factor()
		default:
			return value
		}
	}
}

func (c *calculator) factor() float64 {
	if c.take('-') {
		return -c.factor()
	}
	if c.take('(') {
		if value := c.sum(); c.take(')') {
			return value
		}
		return math.NaN()
	}
	rest := strings.TrimLeft(c.rest, "0123456789.")
	value, err := strconv.ParseFloat(c.rest[:len(c.rest)-len(rest)], 64)
	if c.rest = rest; err != nil {
		return math.NaN()
	}
	return value
}
