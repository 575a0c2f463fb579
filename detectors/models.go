package detectors

import (
	"errors"
	"fmt"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/risk"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/killchain"
)

// The files of a folder of models.
const (
	classifierFile = "classifier.bin"
	killChainFile  = "killchain.json"
	riskFile       = "risk.json"
)

type models struct {
	classifier *directive.Model
	killChain  *killchain.Model
	risk       *risk.Model
	// digest is 0 for the built-in ones, which rulesVersion covers.
	digest uint64
}

func loadModels(folder fs.FS) (m models, err error) {
	var classifier, killChain, trees []byte
	if folder != nil {
		if classifier, err = fs.ReadFile(folder, classifierFile); err != nil {
			return m, err
		}
		if killChain, err = fs.ReadFile(folder, killChainFile); err != nil {
			return m, err
		}
		// A folder of the first release has no risk model, and gets the built-in one.
		if trees, err = fs.ReadFile(folder, riskFile); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return m, err
		}
		m.digest = xxh3.HashSeed(trees, xxh3.HashSeed(classifier, xxh3.Hash(killChain)))
	}
	if m.classifier, err = directive.LoadModel(classifier); err != nil {
		return m, fmt.Errorf("%s: %w", classifierFile, err)
	}
	if m.killChain, err = killchain.Load(killChain); err != nil {
		return m, fmt.Errorf("%s: %w", killChainFile, err)
	}
	if m.risk, err = risk.Load(trees); err != nil {
		return m, fmt.Errorf("%s: %w", riskFile, err)
	}
	return m, nil
}

func (m models) files() (map[string][]byte, error) {
	killChain, err1 := m.killChain.Bytes()
	trees, err2 := m.risk.Bytes()
	return map[string][]byte{classifierFile: m.classifier.Bytes(), killChainFile: killChain, riskFile: trees}, errors.Join(err1, err2)
}
