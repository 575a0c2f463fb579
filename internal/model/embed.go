package model

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
)

// Embed returns a vector of unit length for each text, so a dot product is a cosine.
// Split long text first: Ollama refuses it, and other servers may cut it silently.
func (c *Client) Embed(ctx context.Context, texts []string) ([][]float32, error) {
	if c.config.EmbeddingModel == "" {
		return nil, errors.New("no embedding model is configured")
	}
	if len(texts) == 0 {
		return nil, nil
	}
	path, body := "embeddings", object{"model": c.config.EmbeddingModel, "input": texts}
	if c.config.API == Ollama {
		path, body["truncate"] = "api/embed", false
	}
	response, err := c.post(ctx, path, body)
	if err != nil {
		return nil, err
	}
	var answer struct {
		Embeddings [][]float32
		Data       []struct {
			Index     int
			Embedding []float32
		}
	}
	if err := json.Unmarshal([]byte(response.Raw), &answer); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrBadAnswer, err)
	}
	vectors := answer.Embeddings
	if c.config.API == OpenAI {
		vectors = make([][]float32, len(answer.Data))
		for _, item := range answer.Data {
			if item.Index >= 0 && item.Index < len(vectors) {
				vectors[item.Index] = item.Embedding
			}
		}
	}
	if len(vectors) != len(texts) {
		return nil, fmt.Errorf("%w: %d vectors for %d texts", ErrBadAnswer, len(vectors), len(texts))
	}
	for i, vector := range vectors {
		if len(vector) != len(vectors[0]) || !normalise(vector) {
			return nil, fmt.Errorf("%w: vector %d is empty or of another size", ErrBadAnswer, i)
		}
	}
	return vectors, nil
}

func normalise(vector []float32) bool {
	var sum float64
	for _, x := range vector {
		sum += float64(x) * float64(x)
	}
	if sum == 0 {
		return false
	}
	length := math.Sqrt(sum)
	for i, x := range vector {
		vector[i] = float32(float64(x) / length)
	}
	return true
}
