package directive

import (
	"bytes"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/chainwatch/chainwatch/detectors/internal/boost"
	"github.com/chainwatch/chainwatch/detectors/internal/read/words"
)

// A file starts with a line that gives its version, which covers how features are hashed. From version 2 on the lexicon's
// edition follows, and from version 3 on the trees, each after its size and ended by a size of 0. The rest is weights.
const (
	magic   = "chainwatch classifier %d\n"
	version = 3
	// recordSize is that of a feature in the file: its number and three weights.
	recordSize = 10
)

// storedNode is a node of a tree in the file.
type storedNode struct {
	Feature, High uint16
	Cut           uint8
	Value         int16
}

//go:embed classifier.bin
var builtIn []byte

// LoadModel reads what Model.Bytes wrote. With no data it returns the built-in model.
func LoadModel(data []byte) (*Model, error) {
	if data == nil {
		data = builtIn
	}
	file, m := bytes.NewBuffer(data), &Model{edition: words.FirstEdition}
	var written int
	_, err := fmt.Fscanf(file, magic, &written)
	if err == nil && written >= 2 {
		err = binary.Read(file, binary.LittleEndian, &m.edition)
	}
	if err == nil && written == version {
		m.trees, err = readTrees(file)
	}
	if data = file.Bytes(); err != nil || written < 1 || written > version || len(data)%recordSize != 0 {
		return nil, errors.New("not a classifier of version 1 to 3, or cut short")
	}
	if m.lexicon, err = words.LexiconOf(m.edition); err != nil {
		return nil, err
	}
	for ; len(data) > 0; data = data[recordSize:] {
		feature := binary.LittleEndian.Uint32(data)
		if feature >= buckets {
			return nil, errors.New("the classifier is damaged")
		}
		m.weights[feature] = [heads]int16{int16(binary.LittleEndian.Uint16(data[4:])), int16(binary.LittleEndian.Uint16(data[6:]))}
		m.poison[feature] = int16(binary.LittleEndian.Uint16(data[8:]))
	}
	if written < version {
		m.partner, err = LoadModel(nil)
	}
	return m, err
}

func readTrees(file *bytes.Buffer) (trees []boost.Tree, err error) {
	for {
		size, err := file.ReadByte()
		if err != nil || size == 0 {
			return trees, err
		}
		nodes := make([]storedNode, size)
		if err := binary.Read(file, binary.LittleEndian, nodes); err != nil {
			return nil, err
		}
		var tree boost.Tree
		for _, n := range nodes {
			tree = append(tree, boost.Node{Feature: int(n.Feature), Cut: float32(n.Cut), High: int(n.High), Value: float64(n.Value) / weightScale})
		}
		if err := tree.Check(traitCount); err != nil {
			return nil, err
		}
		trees = append(trees, tree)
	}
}

// Bytes returns the model as a file.
func (m *Model) Bytes() []byte {
	data := binary.LittleEndian.AppendUint64(fmt.Appendf(nil, magic, version), uint64(m.edition))
	for _, tree := range m.trees {
		data = append(data, byte(len(tree)))
		for _, n := range tree {
			// A value of fixed size always fits.
			data, _ = binary.Append(data, binary.LittleEndian, storedNode{uint16(n.Feature), uint16(n.High), uint8(n.Cut), toWeight(n.Value)})
		}
	}
	data = append(data, 0)
	for feature, w := range &m.weights {
		if w != [heads]int16{} || m.poison[feature] != 0 {
			data = binary.LittleEndian.AppendUint32(data, uint32(feature))
			data = binary.LittleEndian.AppendUint16(binary.LittleEndian.AppendUint16(data, uint16(w[0])), uint16(w[1]))
			data = binary.LittleEndian.AppendUint16(data, uint16(m.poison[feature]))
		}
	}
	return data
}
