package model_test

import (
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
)

// The files in testdata were saved in each released format. Every later version must score them alike.
func TestReleasedFilesScoreAlike(t *testing.T) {
	for _, format := range []string{"v1-", "v2-"} {
		t.Run(format, func(t *testing.T) { scoreReleasedFiles(t, format) })
	}
}

func scoreReleasedFiles(t *testing.T, format string) {
	row := map[string]any{"x": 0.5, "z": 4, "g": "b", "h": "v", "w": 2.0, "1": 1, "2": 0.5}
	for name, want := range map[string][]float64{
		"clustered":   {0.19959338363555112},
		"cv":          {0.38621954112965845},
		"formula":     {2.41620611810631},
		"lasso":       {-0.0890268509168244, 0.117110300961146, 0.251879176526002},
		"logistic":    {0.521425872668555},
		"multinomial": {0, 0.751023578532196, 0.116386748224749},
		"sparse":      {0.569386588361005},
		"trials":      {-0.874880832986467},
		"tweedie":     {3.15448866438718},
	} {
		m, err := model.Load("testdata/" + format + name + ".json")
		if err != nil {
			t.Fatal(err)
		}
		x, err := m.Row(row)
		if err != nil {
			t.Fatal(err)
		}
		for k, got := range m.Linears(nil, x) {
			if !(math.Abs(got-want[k]) <= 1e-12) {
				t.Errorf("%s: eta %d is %.15g, want %.15g", name, k, got, want[k])
			}
		}
		room := make([]float64, 0, 8)
		if allocations := testing.AllocsPerRun(10, func() { m.Mean(x); m.Class(x); m.Probabilities(room, x) }); allocations != 0 {
			t.Errorf("%s: scoring allocates %g times", name, allocations)
		}
	}
}

func TestDamagedFilesAreNamedAsSuch(t *testing.T) {
	original, _ := os.ReadFile("testdata/v2-logistic.json")
	text := string(original)
	for want, damaged := range map[string]string{
		"cut short":        text[:len(text)/2],
		"edited":           strings.Replace(text, `"coef":[`, `"coef":[1,`, 1),
		"upgrade":          strings.Replace(text, `"version":2`, `"version":99`, 1),
		"not a glmx model": "x,y\n1,2\n",
	} {
		if _, err := model.Read(strings.NewReader(damaged)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
	respelt := strings.NewReplacer(`"df_null":239`, `"df_null" :	2.39e2`, `"dropped":0,"used":240`, `"used":240,"dropped":0`).Replace(text)
	if _, err := model.Read(strings.NewReader(respelt)); err != nil || len(respelt) != len(text)+5 {
		t.Errorf("the same JSON, spelt otherwise: %v", err)
	}
}

func TestBadRowsGiveNaNOrAnError(t *testing.T) {
	m, _ := model.Load("testdata/v1-logistic.json")
	for _, x := range [][]float64{nil, {1}, {1, 3}, {1, -1}, {1, 0.5}, {math.NaN(), 0}} {
		if p := m.Probability(x); !math.IsNaN(p) || m.Class(x) != "" {
			t.Errorf("row %v has probability %g and class %q", x, p, m.Class(x))
		}
	}
	for want, values := range map[string]map[string]any{"no value": {"x": 1}, "no level": {"x": 1, "g": "q"}, "not a finite": {"x": "big", "g": "a"}} {
		if _, err := m.Row(values); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want %q", err, want)
		}
	}
}

func TestScoringNeedsOnlyTheStandardLibrary(t *testing.T) {
	out, err := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if not .Standard}}{{.Module.Path}}{{end}}", "../examples/serve").Output()
	if err != nil || len(out) == 0 {
		t.Fatal(err)
	}
	for module := range strings.FieldsSeq(string(out)) {
		if module != "github.com/glmx/glmx" {
			t.Errorf("the service links %s", module)
		}
	}
}

func BenchmarkScore(b *testing.B) {
	m, x := &model.Model{Family: "binomial", Link: link.Logit, Intercept: []float64{0.1}}, make([]float64, 50)
	for j := range x {
		name := strconv.Itoa(j)
		m.Inputs, m.Terms, m.Coef = append(m.Inputs, term.Input{Name: name}), append(m.Terms, term.Plain(name, j)), append(m.Coef, 0.01)
		x[j] = math.Sin(float64(j))
	}
	if err := m.Prepare(); err != nil {
		b.Fatal(err)
	}
	for name, score := range map[string]func([]float64) float64{"linear": m.Linear, "probability": m.Probability} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				score(x)
			}
		})
	}
}

func Example() {
	m, err := model.Load("testdata/v1-logistic.json")
	if err != nil {
		log.Fatal(err)
	}
	x, err := m.Row(map[string]any{"x": 0.5, "g": "b"})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%s, with probability %.2f\n", m.Class(x), m.Probability(x))
	// Output: 1, with probability 0.63
}
