package judge

import (
	"errors"
	"fmt"

	"github.com/chainwatch/chainwatch/internal/model"
)

// Config is the judge section of the config file. The tier is off until it names a model.
type Config struct {
	model.Config `yaml:",inline"`
	// EmbeddingURL is the embedding model's server, where that is not URL.
	EmbeddingURL string `yaml:"embedding_url"`
	// BlockSimilarity is the cosine to a known attack from which a text is BLOCK without a chat model.
	BlockSimilarity float64 `yaml:"block_similarity"`
	// AllowSimilarity is the cosine below which it is ALLOW without one. 0 allows nothing that way.
	AllowSimilarity float64 `yaml:"allow_similarity"`
	// PerMinute bounds one process's requests, retries included.
	PerMinute int `yaml:"per_minute"`
	// Parallel is how many of them may be open at once.
	Parallel int `yaml:"parallel"`
	// Cache is how many opinions a process remembers.
	Cache int `yaml:"cache"`
}

// DefaultConfig names no model. It allows nothing by similarity, since a new attack is unlike the known ones too.
func DefaultConfig() Config {
	return Config{Config: model.DefaultConfig(), BlockSimilarity: 0.65, PerMinute: 120, Parallel: 1, Cache: 10000}
}

// On reports whether a model is named.
func (c Config) On() bool { return c.ChatModel != "" || c.EmbeddingModel != "" }

// Validate reports the first setting that cannot work.
func (c Config) Validate() error {
	if err := c.Config.Validate(); err != nil {
		return err
	}
	ordered := 0 <= c.AllowSimilarity && c.AllowSimilarity <= c.BlockSimilarity && c.BlockSimilarity <= 1
	switch {
	case c.embedding().Validate() != nil:
		return errors.New("embedding_url must start with http:// or https://")
	case !ordered:
		return fmt.Errorf("allow_similarity is %v and block_similarity is %v: they must satisfy 0 <= allow <= block <= 1", c.AllowSimilarity, c.BlockSimilarity)
	case c.PerMinute < 1 || c.Parallel < 1 || c.Cache < 1:
		return errors.New("per_minute, parallel and cache must be 1 or more")
	}
	return nil
}

func (c Config) embedding() model.Config {
	if c.EmbeddingURL != "" {
		c.URL = c.EmbeddingURL
	}
	return c.Config
}
