package bench

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
	"github.com/zeebo/xxh3"

	"github.com/chainwatch/chainwatch/internal/termtext"
	"github.com/chainwatch/chainwatch/schemas"
)

// usage is what one run took.
type usage struct {
	cpu, wall time.Duration
	// memory is the peak of resident bytes.
	memory int64
	// output is a hash of the alerts' ids, in order.
	output uint64
}

type run func() (usage, error)

// best returns the least that each run took. They take turns, so that a slow spell of the machine meets all of them.
func (b Bench) best(runs ...run) ([]usage, error) {
	best := make([]usage, len(runs))
	for round := range max(b.Runs, 1) {
		for i, run := range runs {
			used, err := run()
			if err != nil {
				return nil, err
			}
			if round > 0 {
				used.cpu, used.wall = min(used.cpu, best[i].cpu), min(used.wall, best[i].wall)
			}
			best[i] = used
		}
	}
	return best, nil
}

// once runs a command on a file. The number of cores binds Go programs only.
func once(ctx context.Context, command []string, file eventFile, cores int) (usage, error) {
	// The alerts go to a file, so that reading them takes no core from the command.
	alerts, err := os.Create(file.path + ".alerts")
	if err != nil {
		return usage{}, err
	}
	defer alerts.Close()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], append(slices.Clone(command[1:]), file.path)...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GOMAXPROCS="+strconv.Itoa(cores)), alerts, &stderr
	start := time.Now()
	err = cmd.Run()
	used := usage{wall: time.Since(start)}
	// Status 1 means a critical alert, but is also how many programs crash.
	if info, _ := alerts.Stat(); err != nil && (cmd.ProcessState.ExitCode() != 1 || info == nil || info.Size() == 0) {
		return used, fmt.Errorf("%s: %w: %s", command[0], err, termtext.Line(stderr.String(), 500))
	}
	used.cpu = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	if used.memory = cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; runtime.GOOS != "darwin" {
		used.memory *= 1024
	}
	ids := xxh3.New()
	err = eachLine(alerts.Name(), func(line []byte) error {
		_, err := ids.WriteString(gjson.GetBytes(line, "id").Str)
		return err
	})
	used.output = ids.Sum64()
	return used, err
}

type floor struct {
	name   string
	decode func(line []byte) error
}

func floors() []floor {
	return []floor{
		{"chainwatch's parser", new(schemas.Event).UnmarshalJSON},
		{"Go's encoding/json", func(line []byte) error { return json.Unmarshal(line, new(any)) }},
	}
}

func decodeAll(file eventFile, decode func([]byte) error) (usage, error) {
	before := ownCPU()
	err := eachLine(file.path, decode)
	return usage{cpu: ownCPU() - before}, err
}

func ownCPU() time.Duration {
	var used syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &used) // It fails only on a wrong argument.
	return time.Duration(used.Utime.Nano() + used.Stime.Nano())
}

func eachLine(path string, take func([]byte) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 256<<10), 8*schemas.MaxEventBytes)
	for lines.Scan() {
		if err := take(lines.Bytes()); err != nil {
			return err
		}
	}
	return lines.Err()
}
