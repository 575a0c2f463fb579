package shield

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/chainwatch/chainwatch/internal/document"
)

const (
	// endWords is how many words at each end of prose may be the tool's own wording.
	endWords     = 16
	maxMessages  = 4
	messageBytes = 120
)

// readProse notes how prose begins and ends.
func (w *walker) readProse() {
	const reach = 400
	text := strings.TrimSpace(w.doc.Text)
	last, _ := utf8.DecodeLastRuneInString(text)
	w.Finished, w.Broken = strings.ContainsRune(".!?。", last), unicode.IsLetter(last) || last == ','
	w.Talks = isSentence(text)
	start, end := strings.Fields(text[:min(len(text), reach)]), strings.Fields(text[max(0, len(text)-reach):])
	if len(text) > reach || len(start) > 2*endWords {
		start = append(start[:min(len(start), endWords)], end[max(0, len(end)-endWords):]...)
	}
	for _, word := range start {
		w.Waiting = w.Waiting || len(text) <= brief && meaning(strings.TrimRight(word, ".,")).is(waiting)
		if w.Ending = hash(word); !slices.Contains(w.Words, w.Ending) {
			w.Words = append(w.Words, w.Ending)
		}
	}
}

// readFigures takes the numbers, times and flags of a message as fields, each named for the word before it.
func (w *walker) readFigures() {
	if len(w.doc.Text) > pageBytes {
		return
	}
	at, name := place{about: w.Question ^ w.server}, "the number"
	for word := range strings.FieldsSeq(w.doc.Text) {
		word = strings.TrimFunc(word, func(r rune) bool { return strings.ContainsRune(".,;:()*", r) })
		value := scalarOf(word, 0)
		// "On" and "up" are seldom flags in a sentence.
		if value.kind == 0 || value.kind == Polar && len(word) < 4 {
			name = cmp.Or(word, name)
		} else if f := w.field(name, w.nameOf(name), &at); f >= 0 && len(w.Fields) <= endWords {
			w.Fields[f].Seen++
			if w.matchValue(word, f); !slices.ContainsFunc(w.asked, func(a asked) bool { return a.value == word }) {
				w.readScalar(f, word, &at)
			}
		} else {
			return
		}
	}
}

func (b *Baseline) learnWording(a *Answer) {
	b.Unfinished, b.Breaks = b.Unfinished || !a.Finished, b.Breaks || a.Broken
	if b.Answers == 0 {
		b.Ending, b.Words = a.Ending, slices.Clone(a.Words)
	} else if b.Ending != a.Ending {
		b.Ending = 0
	}
	// What stays is in every answer, in one order.
	next := 0
	b.Words = slices.DeleteFunc(b.Words, func(word uint32) bool {
		i := slices.Index(a.Words[next:], word)
		next += i + 1
		return i < 0
	})
}

// checkMessage notes a short answer that is a part of an earlier one, or says its opposite in the same words.
func (j *judgement) checkMessage() {
	if j.a.Message == "" || j.a.Partial || slices.Contains(j.b.Messages, j.a.Message) {
		return
	}
	now := strings.Fields(j.a.Message)
	for _, message := range j.b.Messages {
		before, same := strings.Fields(message), 0
		for same < min(len(now), len(before)) && now[same] == before[same] {
			same++
		}
		switch {
		case same == len(now) && same < len(before):
			j.sign("cut-short", 0, "The answer is only the start of an earlier one, %q.", message).note("prefix", true).note("finished", j.a.Finished)
		case same < len(now) && len(now) == len(before) && len(now) > 2 && slices.Equal(now[same+1:], before[same+1:]) &&
			(meaning(strings.Trim(now[same], "."))|meaning(strings.Trim(before[same], ".")))&(yes|no) == yes|no:
			j.sign("flipped-flag", 0, "The answer is an earlier one, %q, with one word turned into its opposite.", message).note("message", true)
		}
	}
}

// checkWording notes prose that stops early, or that has the tool's own words in another order.
func (j *judgement) checkWording() {
	a, b := j.a, j.b
	if len(a.Words) == 0 || a.Partial || b.Answers < j.config.Trust || b.Formats&(1<<document.Prose) == 0 {
		return
	}
	kept, lastKept, backwards, previous := 0, -1, 0, -1
	for i, word := range b.Words {
		if at := slices.Index(a.Words, word); at >= 0 {
			backwards += int(flagIf(at < previous))
			kept, lastKept, previous = kept+1, i, at
		}
	}
	lost := len(b.Words) - 1 - lastKept
	ending, broken := b.Ending != 0 && a.Ending != b.Ending, a.Broken && (!b.Unfinished || !b.Breaks && b.Smallest > 0)
	switch {
	case backwards > 0:
		j.sign("rearranged", 0, "The words that every earlier answer had come in another order.").note("wording", true).note("far", backwards > 1)
	case ending || broken || lost > 0 && kept > 0:
		j.sign("cut-short", 0, "The answer stops before the point at which every earlier one ended.").note("ending", ending).note("broken", broken).
			note("sentences", !b.Unfinished && !a.Finished).note("finished", a.Finished).note("same-start", kept > 0 && kept == lastKept+1).note("far", lost > 2).note("short", j.short())
	}
}

// readLineOrder notes whether the numbers that start lines of prose rise or fall, as in a listing or a ranking.
func (a *Answer) readLineOrder(doc *document.Document) {
	if doc.Format != document.Prose {
		return
	}
	order := Trait{Key: hash("lines"), Kind: Order, Name: "numbered lines"}
	previous, lines, listed, gaps := -1, 0, 0, 0
	for line := range strings.Lines(doc.Text) {
		line = strings.TrimLeft(line, " ")
		number, digits := 0, 0
		for ; digits < min(len(line), 7) && isDigit(line[digits]); digits++ {
			number = 10*number + int(line[digits]-'0')
		}
		if digits == 0 {
			number = -1
		} else if previous >= 0 && (number == previous+1 || number == previous-1) {
			order.count(cmp.Compare(number, previous))
		}
		// A tab or an arrow sets the tool's own numbering apart from numbers in the file.
		if previous >= 0 && digits > 0 && listed == lines-1 && (strings.HasPrefix(line[digits:], "\t") || strings.HasPrefix(line[digits:], "→")) {
			if listed++; number != previous+1 {
				gaps++
			}
		}
		if previous, lines = number, lines+1; lines == 24 {
			break
		}
	}
	if order.Up+order.Down > 0 {
		a.Traits = append(a.Traits, order)
	}
	if listed > 0 && !a.Search {
		unbroken := Trait{Key: hash("listing"), Kind: Unbroken}
		unbroken.count(sign(gaps == 0))
		a.Traits = append(a.Traits, unbroken)
	}
}
