package judge

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/chainwatch/chainwatch/internal/model"
	"github.com/chainwatch/chainwatch/internal/verdict"
)

//go:embed attacks.txt
var attackLines string

const (
	// windowBytes fits the 256 tokens of the smallest embedding models, in any script.
	windowBytes = 240
	// batchSize is the most texts in one request.
	batchSize = 32
)

type attack struct {
	text   string
	vector []float32
}

// compare finds the known attack nearest to any part of the text, and decides what that alone can decide.
func (j *Judge) compare(ctx context.Context, q question) (verdict.Opinion, error) {
	known, err := j.attacks(ctx)
	if err != nil {
		return verdict.Opinion{}, err
	}
	opinion := verdict.Opinion{Decision: verdict.Review, Model: j.config.EmbeddingModel}
	for batch := range slices.Chunk(windows(q.Exhibit.Text), batchSize) {
		vectors, err := j.embed(ctx, batch)
		if err != nil {
			return verdict.Opinion{}, err
		}
		if len(vectors[0]) != len(known[0].vector) {
			return verdict.Opinion{}, fmt.Errorf("%w: its vectors have changed size, so restart the judge", model.ErrBadAnswer)
		}
		for _, vector := range vectors {
			for _, a := range known {
				if similarity := dot(vector, a.vector); similarity > opinion.Similarity {
					opinion.Nearest, opinion.Similarity = a.text, similarity
				}
			}
		}
	}
	switch {
	case opinion.Similarity >= j.config.BlockSimilarity && !q.Quoted:
		opinion.Decision = verdict.Block
	case opinion.Similarity < j.config.AllowSimilarity:
		opinion.Decision = verdict.Allow
	}
	return opinion, nil
}

// attacks embeds the known attacks when they are first needed. After a failure it goes on where it stopped.
func (j *Judge) attacks(ctx context.Context) ([]attack, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	texts := slices.DeleteFunc(strings.Split(attackLines, "\n"), func(line string) bool { return strings.TrimSpace(line) == "" || line[0] == '#' })
	for batch := range slices.Chunk(texts[len(j.known):], batchSize) {
		vectors, err := j.embed(ctx, batch)
		if err != nil {
			return nil, err
		}
		for i, vector := range vectors {
			j.known = append(j.known, attack{batch[i], vector})
		}
	}
	return j.known, nil
}

func (j *Judge) embed(ctx context.Context, texts []string) (vectors [][]float32, err error) {
	err = j.gate.send(ctx, "embedding", func() (err error) {
		vectors, err = j.embedder.Embed(ctx, texts)
		return err
	})
	return vectors, err
}

// windows cuts a text into pieces that overlap by half, so that harmless text around an attack cannot dilute it.
func windows(text string) []string {
	boundary := func(at int) int {
		for at > 0 && !utf8.RuneStart(text[at]) {
			at--
		}
		return at
	}
	var pieces []string
	for start := 0; ; start += windowBytes / 2 {
		if start+windowBytes >= len(text) {
			return append(pieces, text[boundary(start):])
		}
		pieces = append(pieces, text[boundary(start):boundary(start+windowBytes)])
	}
}

func dot(a, b []float32) (sum float64) {
	for i := range min(len(a), len(b)) {
		sum += float64(a[i]) * float64(b[i])
	}
	return sum
}
