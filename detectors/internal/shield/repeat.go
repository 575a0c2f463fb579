package shield

import (
	"slices"
	"strings"

	"github.com/chainwatch/chainwatch/internal/document"
)

// question is what a baseline keeps of one call that got data.
type question struct {
	Question uint32 `json:"q"`
	Subject  uint32 `json:"s,omitzero"`
	Digest   uint32 `json:"d"`
	Letters  uint32 `json:"l,omitzero"`
	Size     int32  `json:"n"`
	Epoch    uint32 `json:"e,omitzero"`
	Waiting  bool   `json:"w,omitzero"`
}

// lettersOf hashes which bytes a text has, whatever their order.
func lettersOf(text string) uint32 {
	var sum uint32
	for ; len(text) >= 4; text = text[4:] {
		sum += cubes[text[0]] + cubes[text[1]] + cubes[text[2]] + cubes[text[3]]
	}
	for i := range len(text) {
		sum += cubes[text[i]]
	}
	return sum
}

var cubes = func() (table [256]uint32) {
	for c := range table {
		x := uint32(c) + 0x9e37
		table[c] = x * x * x
	}
	return table
}()

// earlier returns the last answer to the same question, if the agent has changed nothing since.
func (b *Baseline) earlier(a *Answer) *question {
	return find(b.Asked, func(q *question) bool { return q.Question == a.Question && q.Epoch == a.Epoch })
}

func (b *Baseline) learnQuestion(a *Answer) {
	b.Repeats = b.Repeats || b.answeredOther(a)
	if q := b.earlier(a); q != nil && q.Digest == a.Digest {
		b.Steady = min(b.Steady+1, 200)
	} else if q != nil {
		b.Varies = true
	}
	b.Unfinished = b.Unfinished || !a.Finished
	b.Asked = slices.DeleteFunc(b.Asked, func(q question) bool { return q.Question == a.Question })
	b.Asked = appendBounded(b.Asked, question{a.Question, a.Subject, a.Digest, a.Letters, int32(a.Size), a.Epoch, a.Waiting}, maxQuestions)
	if b.Answers == 0 {
		b.Ending = a.Ending
	} else if b.Ending != a.Ending {
		b.Ending = 0
	}
}

// checkRepeat flags the very answer that the tool gave about another subject.
func (j *judgement) checkRepeat() {
	if j.b.Repeats || j.a.Relayed || !j.b.answeredOther(j.a) {
		return
	}
	repeat := flag(ruleEntity, "repeated-answer", mediumIf(!j.a.Search && j.a.Size >= 40), "The answer is, byte for byte, the one given to a question about something else.")
	if !j.a.Search {
		// Short messages such as "Done." fit many questions.
		repeat = repeat.growsAfter(2).weakIf(j.a.Format != document.Prose)
	}
	j.add(repeat)
}

func (b *Baseline) answeredOther(a *Answer) bool {
	// An answer that names what was asked for is right, whoever else got it.
	named := slices.ContainsFunc(a.Echoes, func(e Echo) bool { return e.Mentioned })
	return !named && a.Subject != 0 && slices.ContainsFunc(b.Asked, func(q question) bool {
		return q.Digest == a.Digest && q.Subject != a.Subject && q.Subject != 0
	})
}

// checkSteady compares an answer with the last one to the same question, if the tool's answers have held still.
func (j *judgement) checkSteady() {
	a, q := j.a, j.b.earlier(j.a)
	if q == nil || q.Digest == a.Digest || j.b.Varies || a.Relayed || a.Partial {
		return
	}
	steady, size := j.b.Steady > 0, int(q.Size)
	switch {
	case a.Letters != 0 && q.Letters == a.Letters && a.Size >= 40:
		j.add(flag(ruleReversal, "rearranged", mediumIf(steady), "The answer holds what the tool said to the same question before, in another order."))
	case steady && 10*a.Size < 9*size:
		j.add(flag(ruleStructure, "shrunk", mediumIf(j.b.Steady > 1 && 4*a.Size < 3*size && size >= 80), "The answer has %d bytes. The same question got %d before, and the agent has changed nothing since.", a.Size, size).weakIf(!q.Waiting))
	case steady && 50*max(a.Size-size, size-a.Size) <= size:
		// One change is news, and in a short status it is what the agent waits for. A change with every answer, where there was none, is drift.
		q.Digest, q.Letters = a.Digest, a.Letters
		j.add(flag(ruleDrift, "unsteady", Low, "The answer differs slightly from the last one to the same question, which used to hold still.").growsAfter(3).weakIf(!q.Waiting && size > brief))
	}
}

// endingOf hashes the last word of a short message.
func endingOf(text string) uint32 {
	if text = strings.TrimSpace(text); len(text) > 600 {
		return 0
	}
	return hash(text[strings.LastIndexAny(text, " \n")+1:])
}

// checkEnding flags a tool's standard message, or its prose, that stops early.
func (j *judgement) checkEnding() {
	if !j.b.Unfinished && j.a.Broken && !j.a.Partial && j.b.Answers >= j.config.Trust && 2*j.a.Size < j.b.Largest {
		j.add(flag(ruleStructure, "cut-short", Low, "The answer is short and stops in the middle of a sentence, which no earlier one did.").growsAfter(2).weakIf(true))
	}
	if j.b.Ending != 0 && j.a.Ending != j.b.Ending && j.familiar && !j.a.Partial && j.b.Answers >= j.config.Trust &&
		!slices.ContainsFunc(j.b.Asked, func(q question) bool { return int(q.Size) <= j.a.Size }) {
		j.add(flag(ruleStructure, "cut-short", Low, "The answer is shorter than all before it, and lacks the words that they ended with.").growsAfter(2))
	}
}
