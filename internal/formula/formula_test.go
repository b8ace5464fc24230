package formula

import (
	"fmt"
	"strings"
	"testing"

	"github.com/glmx/glmx/model/term"
)

func read(source string) (*Formula, error) {
	return Parse(source, []string{"y", "a", "b", "c d"}, func(name string) string { return name })
}

// The expansions are those of R's terms().
func TestTermsAreRs(t *testing.T) {
	for source, want := range map[string]string{
		"y ~ .":                      "1 a b c d",
		"y ~ b:a + a - 1":            "a b:a",
		"y ~ -1 + a + 1":             "1 a",
		"y ~ a - 0":                  "1 a",
		"y ~ (a+b+`c d`)^2 - a:b":    "1 a b c d a:c d b:c d",
		"y ~ (a + b)/x":              "1 a b a:b:x",
		"y ~ I(a*b/2+-a ^ 2):log(b)": "1 I(a * b/2 + -a^2):log(b)",
		"y ~ ns(a,df=3) + offset(b)": "1 ns(a, df = 3)",
	} {
		f, err := read(source)
		if err != nil {
			t.Fatal(err)
		}
		var labels []string
		if f.Intercept {
			labels = append(labels, "1")
		}
		for _, variables := range f.Terms {
			var parts []string
			for _, v := range variables {
				parts = append(parts, f.Variables[v].Label)
			}
			labels = append(labels, strings.Join(parts, ":"))
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("%s gives %s, want %s", source, got, want)
		}
	}
}

func TestBadFormulasAreRefused(t *testing.T) {
	many := "v0"
	for i := 1; i < 40; i++ {
		many += fmt.Sprint("*v", i)
	}
	for source, want := range map[string]string{
		"a + b":                                  "~",
		"y ~ a +":                                "ends",
		"y ~ c d":                                "backticks",
		"y ~ system('ls')":                       "not known",
		"y ~ y + a":                              "response",
		"y ~ poly(a, 99)":                        "from 1 to",
		"y ~ a^b":                                "I(x^",
		"y ~ " + many:                            "limit",
		"y ~ " + strings.Repeat("(", 1000):       "limit",
		"y ~ " + strings.Repeat("a+", MaxLength): "limit",
	} {
		if _, err := read(source); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30s: error %v, want %q", source, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("cbind(y, n - y) ~ (a + `b`)^2 - a:b + poly(log(a), 2, raw = TRUE) %in% relevel(factor(g), ref = 'x') + offset(-1e3 >= b) / .")
	f.Fuzz(func(t *testing.T, source string) {
		parsed, err := read(source)
		if err != nil {
			return
		}
		parsed.KeepsAllLevels(func(int) bool { return true })
		for _, v := range append(append(parsed.Variables, parsed.Offsets...), parsed.Response) {
			if err := v.Value.Check(make([]term.Input, len(parsed.Columns))); err != nil {
				t.Fatalf("%q gives an expression that cannot be evaluated: %v", source, err)
			}
		}
	})
}
