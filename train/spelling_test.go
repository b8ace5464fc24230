package train_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/score"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// withGroups is the same rows on every call, but for how group spells the level of each.
func withGroups(rows int, group func(row, level int) string) table.CSV {
	rng := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	text.WriteString("x,g,y\n")
	for i := range rows {
		fmt.Fprintf(&text, "%.3f,%s,%d\n", rng.NormFloat64(), group(i, rng.IntN(4)), rng.IntN(2))
	}
	return table.CSV{Reader: strings.NewReader(text.String())}
}

func TestOneNumberIsOneLevel(t *testing.T) {
	const rows = 20_000
	clean := func(_, level int) string { return []string{"", "1", "2", "30"}[level] }
	mixed := func(row, level int) string {
		if row == 500 && level > 0 { // Alone, this spelling would be a separated level.
			return clean(row, level) + ".000"
		}
		return [][]string{{".", "1", "2.0", "3e+01"}, {".a", "1.0", "2.00", "30"}}[2*row/rows][level]
	}
	for name, config := range map[string]train.Config{
		"factor":      {Formula: "y ~ x * factor(g)"},
		"categorical": {Target: "y", Categorical: []string{"g"}},
		"cluster":     {Formula: "y ~ x", Clusters: []string{"g"}},
		"streamed":    {Formula: "y ~ x + factor(g)", Clusters: []string{"g"}, Memory: tiny},
	} {
		t.Run(name, func(t *testing.T) {
			want, got := mustFit(t, withGroups(rows, clean), config), mustFit(t, withGroups(rows, mixed), config)
			requireClose(t, "estimates", all(got), all(want), 1e-9)
			if requireClose(t, "errors", stdErrors(got), stdErrors(want), 1e-9); !slices.Equal(want.ColumnNames(), got.ColumnNames()) {
				t.Errorf("the columns are %v", got.ColumnNames())
			}
			if err := score.Predict(t.Context(), got, withGroups(rows, mixed), score.Options{}, func(*score.Predictions) func() error { return nil }); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestLabelsThatMayBeDataNeedAFlag(t *testing.T) {
	for want, levels := range map[string][]string{
		`CSV.Missing '.,.a'`:  {"north", "south", ".", ".a"},
		`CSV.Missing '#REF!'`: {"north", "south", "east", "#REF!"},
		`"1.1" and "1.10"`:    {"1.1", "1.10", "1.2", "1.3"},
		`both "1" and "1.0"`:  {"1", "1.0", "north", "south"},
	} {
		source := func() table.CSV { return withGroups(400, func(_, level int) string { return levels[level] }) }
		for _, config := range []train.Config{{Formula: "y ~ factor(g)"}, {Formula: "y ~ x", Clusters: []string{"g"}}} {
			if _, err := train.Fit(t.Context(), source(), config); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "Config.Categorical") {
				t.Errorf("%v in %s: error %v", levels, config.Formula, err)
			}
		}
		if m := mustFit(t, source(), train.Config{Formula: "y ~ g", Categorical: []string{"g"}}); len(m.Inputs[0].Levels) != 4 {
			t.Errorf("%v were read as %v", levels, m.Inputs[0].Levels)
		}
	}
	source := withGroups(400, func(_, level int) string { return []string{"yes", "no", "no", "."}[level] })
	if _, err := train.Fit(t.Context(), source, train.Config{Formula: "g ~ x", Positive: "yes"}); err == nil || !strings.Contains(err.Error(), "CSV.Missing") {
		t.Errorf("a dot among the classes: error %v", err)
	}
}

func TestALevelCalledNAIsScoredWithNoFlag(t *testing.T) {
	countries := func(_, level int) string { return []string{"NA", "US", "ZA", "ZA"}[level] }
	for _, config := range []train.Config{{Formula: "y ~ g"}, {Formula: "g ~ x", Family: family.Multinomial()}} {
		source := withGroups(400, countries)
		source.NotMissing = []string{"NA"}
		m := mustFit(t, source, config)
		scored, err := score.Evaluate(t.Context(), m, withGroups(400, countries), score.Options{})
		if err != nil || m.Summary.Rows.Used != 400 || scored.Rows != 400 {
			t.Errorf("%s: fitted %+v, and scored %+v (%v)", config.Formula, m.Summary.Rows, scored, err)
		}
	}
}

func TestAModelRemembersWhatMarkedAGap(t *testing.T) {
	source := withGroups(400, func(_, level int) string { return []string{"-999", "unknown", "1", "2"}[level] })
	source.Missing = []string{"-999", "unknown"}
	m, scored := mustFit(t, source, train.Config{Formula: "y ~ x + factor(g)"}), 0
	for _, row := range []string{"-999.0,1", "unknown,1", "1,unknown", "1,.", "1,2"} {
		err := score.Predict(t.Context(), m, table.CSV{Reader: strings.NewReader("x,g\n" + row)}, score.Options{}, func(p *score.Predictions) func() error {
			if !math.IsNaN(p.Linear[0][0]) {
				scored++
			}
			return nil
		})
		if err != nil {
			t.Errorf("%s: %v", row, err)
		}
	}
	if scored != 1 {
		t.Errorf("%d rows have a prediction, and only the last has no gap", scored)
	}
}
