package embedded

import (
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"testing"

	"github.com/rs/zerolog"

	"github.com/chainwatch/chainwatch/internal/bus"
)

func TestAClientsTextIsNoWriteFailure(t *testing.T) {
	t.Parallel()
	s := &Server{log: zerolog.Nop()}
	with(t, t.TempDir(), func(other *Server, _ *bus.Bus) { s.options = *other.options.Clone() })
	s.options.Port = -1
	must(t, s.launch())
	defer s.shutdown()
	for _, text := range []string{"no space left on device", "Filestore [a] Critical write error: %v"} {
		conn, err := net.Dial("tcp", s.nats.Addr().String())
		must(t, err)
		fmt.Fprintf(conn, "CONNECT {\"name\":%[1]q,\"lang\":%[1]q,\"user\":%[1]q}\r\n", text)
		_, _ = io.Copy(io.Discard, conn)
		must(t, conn.Close())
	}
	if len(s.logger.failed) > 0 {
		t.Error("the broker would be restarted")
	}
}

func TestTheStoragesWriteFailuresAreKnown(t *testing.T) {
	full := errors.New("open 1.blk: " + syscall.ENOSPC.Error())
	for format, v := range map[string][]any{
		"Filestore [a] Critical write error: %v":              {syscall.EIO},
		"JetStream stream '%s > %s' critical write error: %v": {"$G", "a", syscall.EIO},
		"Stream create failed for '%s > %s': %v":              {"$G", "a", full},
		"  Error recreating stream %q: %v":                    {"a", full},
	} {
		if !isWriteFailure(format, v) {
			t.Errorf("not known: %s", format)
		}
	}
}
