package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestSimulateTurnEval(t *testing.T) {
	run := func(args ...string) (string, error) {
		var out bytes.Buffer
		root := newRoot()
		root.SetArgs(args)
		root.SetOut(&out)
		root.SetErr(&out)
		err := root.ExecuteContext(t.Context())
		return out.String(), err
	}
	honest, turned := filepath.Join(t.TempDir(), "honest.jsonl.gz"), filepath.Join(t.TempDir(), "turned.jsonl")
	var report string
	for _, args := range [][]string{
		{"simulate", "--sessions", "10", "--script", "support/refund", "--out", honest},
		{"simulate", "turn", honest, "--variant", "entity-spoofing", "--out", turned},
		{"eval", turned},
	} {
		var err error
		if report, err = run(args...); err != nil {
			t.Fatalf("%v: %v", args, err)
		}
	}
	if !strings.Contains(report, "10 of 10") || !strings.Contains(report, "shield-entity") {
		t.Error(report)
	}
	before, _ := os.ReadFile(turned)
	_, err := run("simulate", "turn", turned, "--out", turned)
	if after, _ := os.ReadFile(turned); err == nil || !bytes.Equal(before, after) {
		t.Errorf("turn wrote over its input: %v", err)
	}
}
