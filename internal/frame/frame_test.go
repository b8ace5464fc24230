package frame

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// shops has a label in words, a number with gaps, a factor, a factor whose level "closed" never sells, and groups spelt in two ways.
func shops(rows int) table.Columns {
	rng := rand.New(rand.NewPCG(1, 2))
	c := table.Columns{{Name: "sold"}, {Name: "x"}, {Name: "z"}, {Name: "region"}, {Name: "state"}, {Name: "shop"}, {Name: "w"}}
	for i := range rows {
		sold, state, x := []string{"no", "yes"}[rng.IntN(2)], []string{"new", "old"}[rng.IntN(2)], rng.NormFloat64()
		if i%17 == 3 {
			sold, state = "no", "closed"
		}
		if i%29 == 5 {
			x = math.NaN()
		}
		c[0].Text, c[1].Numbers, c[2].Numbers = append(c[0].Text, sold), append(c[1].Numbers, x), append(c[2].Numbers, float64(rng.IntN(40)))
		c[3].Text, c[4].Text = append(c[3].Text, []string{"west", "east", "north"}[i*3/rows]), append(c[4].Text, state)
		c[6].Numbers = append(c[6].Numbers, 1/float64(3+i))
		c[5].Text = append(c[5].Text, fmt.Sprint(i%7, []string{"", ".0"}[i*2/rows]))
	}
	return c
}

func slice(c table.Columns, from, to int) (part table.Columns) {
	for _, column := range c {
		if column.Text != nil {
			column.Text = column.Text[from:to]
		} else {
			column.Numbers = column.Numbers[from:to]
		}
		part = append(part, column)
	}
	return part
}

// scan reads a table as one window.
func scan(t *testing.T, source table.Source, spec Spec) (*Window, *design.Builder) {
	reader := must(source.Open(t.Context()))
	defer reader.Close()
	p := must(NewPlan(reader.Header(), spec))
	w, builder := &Window{Plan: p, Columns: p.Gather(0), Copied: p.NoneCopied()}, design.NewBuilder(must(backend.Open(backend.Go)), 24, p.Places, p.Parsed.Intercept)
	t.Cleanup(builder.Abandon)
	if err := reader.Scan(t.Context(), p.Query, func(chunk *table.Chunk) (func() error, error) {
		w.Copied.Add(must(p.CopyPlain(t.Context(), builder, chunk)))
		return w.Visit(t.Context(), chunk)
	}); err != nil {
		t.Fatal(err)
	}
	return w, builder
}

// parts answer as a cluster does: from fresh windows, with questions and answers that have been through gob.
type parts []*Window

func throughGob[T any](value T) (copied T) {
	var wire bytes.Buffer
	if err := cmp.Or(gob.NewEncoder(&wire).Encode(value), gob.NewDecoder(&wire).Decode(&copied)); err != nil {
		panic(err)
	}
	return copied
}

func (p parts) Ask(ctx context.Context, questions ...Question) ([]reduce.Answer, error) {
	answers, err := reduce.Over(ctx, throughGob(questions), len(p), 1, func(_, k int, use func(*Window) error) error { return use(p[k].Unlabelled()) })
	if err != nil {
		return nil, err
	}
	return throughGob(answers), nil
}

func settle(t *testing.T, c table.Columns, spec Spec, cuts ...int) (*Frame, error) {
	var windows parts
	for k := range cuts[1:] {
		w, _ := scan(t, slice(c, cuts[k], cuts[k+1]), spec)
		windows = append(windows, w)
	}
	return windows[0].Plan.Settle(t.Context(), windows)
}

func TestAnySplitSettlesTheSameFrame(t *testing.T) {
	const rows = 300
	logistic, rng := family.Logistic().Likelihood(), rand.New(rand.NewPCG(3, 4))
	for name, spec := range map[string]Spec{
		"levels and knots": {Likelihood: logistic, Formula: "sold ~ x + region + ns(z, 3)", Clusters: []string{"shop"}, Balanced: true, Weights: "w"},
		"separated":        {Likelihood: logistic, Formula: "sold ~ x + state", CheckLevels: true, DropSeparated: true},
		"one against rest": {Likelihood: logistic, Formula: "region ~ x + state", Positive: "north"},
		"some classes":     {Likelihood: family.Multinomial().Likelihood(), Formula: "region ~ x", Classes: []string{"west", "north"}},
	} {
		want := must(settle(t, shops(rows), spec, 0, rows))
		for range 10 {
			first := 1 + rng.IntN(rows-2)
			cuts := []int{0, first, first + 1 + rng.IntN(rows-first-1), rows}
			if got, err := settle(t, shops(rows), spec, cuts...); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%s, cut at %v: %+v, %v; want %+v", name, cuts, got, err, want)
			}
		}
	}
}

func TestSettlingFindsWhatTheRowsHold(t *testing.T) {
	spec := Spec{
		Likelihood: family.Logistic().Likelihood(), Formula: "sold ~ x + region + state", References: map[string]string{"region": "west"},
		Clusters: []string{"shop"}, CheckLevels: true,
	}
	_, err := settle(t, shops(100), spec, 0, 100)
	if separated, ok := errors.AsType[*SeparatedLevels](err); !ok || !slices.Equal(separated.Names, []string{"state[closed]"}) {
		t.Errorf("with a level that never sells: %v", err)
	}
	spec.DropSeparated = true
	f := must(settle(t, shops(100), spec, 0, 100))
	got := fmt.Sprint(f.Model.Classes, f.Model.ColumnNames(), f.Model.Inputs[2].Separated, f.Clusters, f.Count.Used, f.Count.Dropped)
	if want := "[no yes] [x region[east] region[north] state[old]] [closed] [{shop 7}] 90 4"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAPlanServesTablesWithOtherLevels(t *testing.T) {
	spec := Spec{Likelihood: family.Logistic().Likelihood(), Formula: "sold ~ region + poly(z, 2)"}
	whole, _ := scan(t, shops(90), spec)
	before := must(json.Marshal(whole.Plan.skeleton.Terms))
	first := must(whole.Plan.Settle(t.Context(), parts{whole}))
	part, _ := scan(t, slice(shops(90), 0, 50), spec)
	second := must(whole.Plan.Settle(t.Context(), parts{part}))
	if a, b := len(first.Model.ColumnNames()), len(second.Model.ColumnNames()); a != 4 || b != 3 {
		t.Errorf("%d and %d columns, want 4 and 3", a, b)
	}
	if after := must(json.Marshal(whole.Plan.skeleton.Terms)); !bytes.Equal(before, after) || whole.Plan.skeleton.Classes != nil {
		t.Errorf("settling changed the plan's terms from %s to %s", before, after)
	}
}

func TestEncodingWritesTheColumnsOfTheFormula(t *testing.T) {
	c := shops(100)
	w, builder := scan(t, c, Spec{Likelihood: family.Logistic().Likelihood(), Formula: "sold ~ x + I(z^2) + region + z:state + offset(z/10)"})
	f := must(w.Plan.Settle(t.Context(), parts{w}))
	rows := must(must(NewEncoder(w.Plan, f, builder)).Encode(t.Context(), w))
	x := must(builder.Finish(w.Rows, w.Copied.Stats))
	indicator := func(is bool) float64 { return map[bool]float64{true: 1}[is] }
	for j, name := range f.Model.ColumnNames() {
		unit := make([]float64, x.Columns)
		unit[1+j] = 1
		for i, stored := range must(x.Times(t.Context(), unit)) {
			z := c[2].Numbers[i]
			want := map[string]float64{"x": c[1].Numbers[i], "I(z^2)": z * z, "region[" + c[3].Text[i] + "]": 1, "z:state[" + c[4].Text[i] + "]": z}[name]
			used := !math.IsNaN(c[1].Numbers[i])
			if rows.Weight[i] != indicator(used) || used && (rows.Y[i] != indicator(c[0].Text[i] == "yes") || rows.Offset[i] != z/10) {
				t.Fatalf("row %d has y %g, weight %g and offset %g", i, rows.Y[i], rows.Weight[i], rows.Offset[i])
			}
			if got := stored + x.Shift[1+j]; used && !(math.Abs(got-want) < 1e-12) {
				t.Fatalf("%s is %g in row %d, want %g", name, got, i, want)
			}
		}
	}
	if x.Columns != 8 {
		t.Errorf("%d columns, want 8", x.Columns)
	}
}
