package sieve

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

var vectors = cpu.X86.HasAVX2

// vector is plain in AVX2. It reads Block+longest-1 bytes, whatever the length of text.
//
//go:noescape
func vector(s *sieve, text string) uint64

func (s *sieve) vectorPadded(text string) uint64 {
	var padded [Block + longest]byte
	n := copy(padded[:], text)
	return vector(s, unsafe.String(&padded[0], len(padded))) & (1<<n - 1)
}
