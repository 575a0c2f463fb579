package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

// stamp is TIME,HASH,DESCRIPTION of the commit, and then +dirty if files differ from it.
// `git archive` fills it in, and so does the linker with the flags from deploy/ldflags.sh.
var stamp = "$Format:%ct,%H,%(describe:tags,match=v[0-9]*.[0-9]*.[0-9]*)$"

var (
	releaseTag = regexp.MustCompile(`^v(\d+\.\d+)\.(\d+)(-[0-9A-Za-z.-]+)?$`)
	// pastTag ends what `git describe` says of a commit after the tag.
	pastTag = regexp.MustCompile(`-\d+-g[0-9a-f]+$`)
)

// Version is the commit's tag, or else a pseudo-version as Go spells it. With no stamp, it is what the Go tool recorded.
func Version() string {
	recorded := ""
	if info, ok := debug.ReadBuildInfo(); ok {
		recorded = info.Main.Version
	}
	return cmp.Or(versionOf(stamp), recorded, "(devel)")
}

// versionOf returns nothing for a stamp that was not filled in, or whose tag is no version.
func versionOf(stamp string) string {
	if clean, dirty := strings.CutSuffix(stamp, "+dirty"); dirty && versionOf(clean) != "" {
		return versionOf(clean) + "+dirty"
	}
	fields := strings.Split(stamp, ",")
	if len(fields) != 3 {
		return ""
	}
	hash, description := fields[1], fields[2]
	tag := pastTag.ReplaceAllString(description, "")
	if tag == description && releaseTag.MatchString(tag) {
		return tag
	}
	seconds, err := strconv.ParseInt(fields[0], 10, 64)
	if err != nil {
		return ""
	}
	commit := fmt.Sprintf("%s-%.12s", time.Unix(seconds, 0).UTC().Format("20060102150405"), hash)
	switch parts := releaseTag.FindStringSubmatch(tag); {
	case tag == "":
		return "v0.0.0-" + commit
	case parts == nil:
		return ""
	case parts[3] != "":
		return tag + ".0." + commit
	default:
		patch, _ := strconv.Atoi(parts[2])
		return fmt.Sprintf("v%s.%d-0.%s", parts[1], patch+1, commit)
	}
}
