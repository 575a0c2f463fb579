package shield

import (
	"slices"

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
	b.Asked = slices.DeleteFunc(b.Asked, func(q question) bool { return q.Question == a.Question })
	b.Asked = appendBounded(b.Asked, question{a.Question, a.Subject, a.Digest, a.Letters, int32(a.Size), a.Epoch, a.Waiting}, maxQuestions)
}

// checkRepeat notes the very answer that the tool gave about another subject.
func (j *judgement) checkRepeat() {
	if j.b.Repeats || j.a.Relayed || !j.b.answeredOther(j.a) {
		return
	}
	// Short messages such as "Done." fit many questions.
	j.sign("repeated-answer", 0, "The answer is, byte for byte, the one given to a question about something else.").
		note("long", j.a.Size >= 40).note("structured", j.a.Format != document.Prose).note("names", j.b.namesEntities())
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
	if q == nil || q.Digest == a.Digest || j.b.Varies || a.Partial {
		return
	}
	var s *Sign
	switch size := int(q.Size); {
	case q.Letters == a.Letters:
		s = j.sign("rearranged", 0, "The answer holds what the tool said to the same question before, in another order.")
	case 10*a.Size < 9*size:
		s = j.sign("shrunk", 0, "The answer has %d bytes. The same question got %d before, and the agent has changed nothing since.", a.Size, size)
	case 50*max(a.Size-size, size-a.Size) <= size+100:
		s = j.sign("unsteady", 0, "The answer differs slightly from the last one to the same question.").
			// A history or a log gets longer.
			note("grew", a.Size > size+4)
	default:
		return
	}
	// In a status, a change is what the agent waits for.
	s.note("steady", j.b.Steady > 0).note("waiting", q.Waiting).note("long", q.Size > brief)
}
