package releasetest

import (
	"slices"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func wantMissing(t *testing.T, released, now []string, want ...string) {
	t.Helper()
	if got := missing(released, now); !slices.Equal(got, want) {
		t.Errorf("missing %q, want %q", got, want)
	}
}

func TestOnlyALostCommandOrFlagCounts(t *testing.T) {
	program := func(name string, flags func(root, child *cobra.Command)) []string {
		root, child := &cobra.Command{Use: "p"}, &cobra.Command{Use: name}
		root.AddCommand(child)
		flags(root, child)
		return Commands(root)
	}
	released := func(_, c *cobra.Command) { c.Flags().IntP("count", "n", 0, "") }
	for _, c := range []struct {
		name  string
		flags func(root, child *cobra.Command)
		want  []string
	}{
		{"run", func(r, c *cobra.Command) {
			r.PersistentFlags().IntP("count", "n", 1, "")
			c.Flags().Bool("more", false, "")
		}, nil},
		{"run", func(_, c *cobra.Command) { c.Flags().Int("count", 0, "") }, []string{"p run -n is --count"}},
		{"run", func(_, c *cobra.Command) { c.Flags().BoolP("count", "n", false, "") }, []string{"p run --count int"}},
		{"go", released, []string{"p run", "p run --count int", "p run -n is --count"}},
	} {
		wantMissing(t, program("run", released), program(c.name, c.flags), c.want...)
	}
}

func TestOnlyALostKeyCounts(t *testing.T) {
	type Common struct{ Size int32 }
	type released struct {
		Common `yaml:",inline"`
		Wait   time.Duration
		Routes []struct{ URL, Name string }
		Hook   func() `yaml:"-"`
	}
	type now struct {
		Bytes  int64 `yaml:"size"`
		Wait   int64
		Routes []*struct{ URL, Title string }
	}
	wantMissing(t, Keys[released](), Keys[now](), "wait duration", "routes[].name string")
}
