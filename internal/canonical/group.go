package canonical

import (
	"fmt"
	"strings"
)

// GroupPrefix starts the group of every alert about a definition.
const GroupPrefix = "listed-"

// Group names the one incident of a definition, by its Hash.
func Group(hash uint64) string { return fmt.Sprintf("%s%016x", GroupPrefix, hash) }

// IsGroup reports whether an alert's or incident's group is that of a definition.
func IsGroup(group string) bool { return strings.HasPrefix(group, GroupPrefix) }
