package canonical

import "slices"

// Without returns the lines that others lacks.
func Without(lines, others []string) []string {
	has := make(map[string]bool, len(others))
	for _, line := range others {
		has[line] = true
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return has[line] })
}
