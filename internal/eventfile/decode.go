package eventfile

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// ErrNotText ends the reading of input that is neither text nor compressed text.
var ErrNotText = errors.New("not text: want JSON in UTF-8 or UTF-16, plain, gzip or zstd")

// plainText undoes compression and UTF-16, which it tells by the first bytes.
func plainText(source io.Reader) (io.Reader, error) {
	// Twice, because a compressed file is often sent by a client that compresses.
	const deepest = 2
	for layer := 0; ; layer++ {
		in := bufio.NewReader(source)
		head, err := in.Peek(4)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, err
		}
		starts := func(magic string) bool { return bytes.HasPrefix(head, []byte(magic)) }
		switch {
		case starts("\x1f\x8b") && layer < deepest:
			source, err = gzip.NewReader(in)
			source = decompressed{source, "gzip"}
		case starts("\x28\xb5\x2f\xfd") && layer < deepest:
			// Without concurrency the decoder starts no goroutine, and needs no closing.
			source, err = zstd.NewReader(in, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(128<<20))
			source = decompressed{source, "zstd"}
		case starts("\xff\xfe\x00\x00"), starts("\x00\x00"), starts("\x1f\x8b"), starts("\x28\xb5\x2f\xfd"),
			starts("PK\x03\x04"), starts("BZh"), starts("\xfd7zX"), starts("\x7fELF"), starts("\x89PNG"), starts("%PDF"):
			return nil, ErrNotText
		case starts("\xff\xfe"), len(head) == 4 && head[1] == 0 && head[3] == 0:
			return transform.NewReader(in, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewDecoder()), nil
		case starts("\xfe\xff"), len(head) == 4 && head[0] == 0 && head[2] == 0:
			return transform.NewReader(in, unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewDecoder()), nil
		default:
			return in, nil
		}
		if err != nil {
			return nil, fmt.Errorf("the compressed data is damaged or cut short: %w", err)
		}
	}
}

// decompressed names the format in its errors.
type decompressed struct {
	io.Reader
	format string
}

func (d decompressed) Read(p []byte) (int, error) {
	n, err := d.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = fmt.Errorf("the %s data is damaged or cut short: %w", d.format, err)
	}
	return n, err
}
