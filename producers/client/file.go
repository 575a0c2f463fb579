package client

import (
	"context"
	"errors"
	"os"

	"github.com/chainwatch/chainwatch/schemas"
)

// fileSink is the path of a file of event lines.
type fileSink string

// append makes one write in append mode, so that several processes' lines do not mix.
func (f fileSink) append(lines []byte) error {
	file, err := os.OpenFile(string(f), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(lines)
	return errors.Join(err, file.Close())
}

func (f fileSink) send(_ context.Context, lines []byte) (schemas.Receipt, error) {
	if err := f.append(lines); err != nil {
		return schemas.Receipt{}, err
	}
	return schemas.Receipt{Accepted: countLines(lines)}, nil
}

func (fileSink) close() error { return nil }
