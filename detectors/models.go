package detectors

import (
	"fmt"
	"io/fs"

	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/detectors/internal/read/directive"
	"github.com/chainwatch/chainwatch/detectors/internal/risk/killchain"
)

// The files of a folder of models.
const (
	classifierFile = "classifier.bin"
	killChainFile  = "killchain.json"
)

type models struct {
	classifier *directive.Model
	killChain  *killchain.Model
	// digest is 0 for the built-in ones, which rulesVersion covers.
	digest uint64
}

func loadModels(folder fs.FS) (m models, err error) {
	var classifier, killChain []byte
	if folder != nil {
		if classifier, err = fs.ReadFile(folder, classifierFile); err != nil {
			return m, err
		}
		if killChain, err = fs.ReadFile(folder, killChainFile); err != nil {
			return m, err
		}
		m.digest = xxh3.HashSeed(classifier, xxh3.Hash(killChain))
	}
	if m.classifier, err = directive.LoadModel(classifier); err != nil {
		return m, fmt.Errorf("%s: %w", classifierFile, err)
	}
	if m.killChain, err = killchain.Load(killChain); err != nil {
		return m, fmt.Errorf("%s: %w", killChainFile, err)
	}
	return m, nil
}
