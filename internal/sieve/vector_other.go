//go:build !amd64

package sieve

const vectors = false

func vector(s *sieve, text string) uint64 { return s.plain(text) }

func (s *sieve) vectorPadded(text string) uint64 { return s.plain(text) }
