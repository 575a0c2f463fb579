package embedded

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// NATS keeps a stream in numbered block files. A record in one starts with its length in 4 bytes and its
// sequence in 8, whose top bits are flags. On recovery NATS cuts a block at its first bad record, and tells nobody.
const (
	headerBytes   = 12
	minimalRecord = 30
	lengthFlags   = 1 << 31
	erasedFlag    = 1 << 63
	tombstoneFlag = 1 << 62
	// fullBlock is the least that a log's closed block holds: 8 MiB, less the largest record.
	fullBlock = 7 << 20
)

type block struct {
	path   string
	number int
	size   int64
}

// blocksOf lists a stream's blocks, oldest first.
func blocksOf(stream string) (blocks []block) {
	files, _ := os.ReadDir(filepath.Join(stream, "msgs"))
	for _, file := range files {
		name, isBlock := strings.CutSuffix(file.Name(), ".blk")
		number, err := strconv.Atoi(name)
		if info, infoErr := file.Info(); isBlock && err == nil && infoErr == nil {
			blocks = append(blocks, block{filepath.Join(stream, "msgs", file.Name()), number, info.Size()})
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return a.number - b.number })
	return blocks
}

// scan returns the highest sequence that a block knows of, whether it holds a message, and whether it ends with a whole record.
func (b block) scan() (last uint64, hasMessage, whole bool) {
	data, err := os.ReadFile(b.path)
	for len(data) >= headerBytes {
		length := int(binary.LittleEndian.Uint32(data) &^ lengthFlags)
		if length < minimalRecord || length > len(data) {
			break
		}
		sequence := binary.LittleEndian.Uint64(data[4:])
		last, hasMessage = max(last, sequence&^(erasedFlag|tombstoneFlag)), hasMessage || sequence&tombstoneFlag == 0
		data = data[length:]
	}
	return last, hasMessage, err == nil && len(data) == 0
}
