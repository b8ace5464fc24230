package gather

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/model/term"
	"github.com/glmx/glmx/table"
)

func gathered(t *testing.T, source table.Columns, r model.Response, classes []string, f family.Family) (*Columns, Labeller) {
	t.Helper()
	reader, err := source.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	s := &Selection{Header: reader.Header()}
	l, err := NewLabeller(s, r, classes, f.Likelihood(), classes != nil)
	c := s.Gather(0)
	if err == nil {
		err = reader.Scan(t.Context(), s.Query, func(chunk *table.Chunk) (func() error, error) { return c.Visit(t.Context(), chunk) })
	}
	if err != nil {
		t.Fatal(err)
	}
	return c, l
}

func TestLevelsKeepTheirCodesAcrossChunks(t *testing.T) {
	s := &Selection{Header: &table.Header{Columns: []table.Column{{Name: "kind", Text: true}}}}
	first, _ := s.Keep("kind", true)
	if again, _ := s.Keep(" kind", true); again != first || len(s.Query.Columns) != 1 {
		t.Fatalf("a column that is kept twice is read as %v", s.Query.Columns)
	}
	c := s.Gather(0)
	for k, values := range []table.Values{{Codes: []int32{0, 1}, Levels: []string{"a", "bb"}}, {Codes: []int32{1, -1, 0}, Levels: []string{"c", "a"}}} {
		commit, err := c.Visit(t.Context(), &table.Chunk{
			First: c.Rows, Rows: len(values.Codes), Locate: func(row int) string { return fmt.Sprint(k, row) },
			Column: func(int, *table.Values) (table.Values, error) { return values, nil },
		})
		if err := cmp.Or(err, commit()); err != nil {
			t.Fatal(err)
		}
	}
	c.Drop(1)
	v := c.Values(first)
	if got, want := fmt.Sprint(v.Codes, v.Levels, v.LevelBytes, "; ", c.Locate(0), "; ", c.Locate(3)), "[1 0 -1 2] [a bb c] 4; 0 1; 1 2"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestLabels(t *testing.T) {
	nan, input := math.NaN(), func(i int) *term.Expr { return &term.Expr{Op: term.OpInput, Input: i} }
	source := table.Columns{
		{Name: "hits", Numbers: []float64{1, 0, 4, nan}}, {Name: "tries", Numbers: []float64{4, 0, 4, 2}},
		{Name: "kind", Text: []string{"b", "a", "c", "a"}}, {Name: "w", Numbers: []float64{2, 1, nan, 3}}, {Name: "debt", Numbers: []float64{1, 1, -1, 1}},
	}
	for _, tc := range []struct {
		response model.Response
		classes  []string
		want     string // Y, the weights, and the rows used and dropped; or a part of the error.
	}{
		{model.Response{Columns: []string{"hits", "tries"}, Value: input(0), Trials: input(1), Weights: "w"}, nil, "[0.25 0 0 0] [8 0 0 0] 1 2"},
		{model.Response{Columns: []string{"kind"}, Selected: true, ClassWeights: []float64{1, 5}}, []string{"a", "b"}, "[1 0 0 0] [5 1 0 1] 3 0"},
		{model.Response{Columns: []string{"kind"}, OneVsRest: true}, []string{"not c", "c"}, "[0 0 1 0] [1 1 1 1] 4 0"},
		{model.Response{Columns: []string{"kind"}, Freq: "w"}, []string{"a", "b"}, "[1 0 0 0] [2 1 0 3] 3 1"},
		{model.Response{Columns: []string{"kind"}}, []string{"a", "b"}, `the label "c"`},
		{model.Response{Columns: []string{"hits"}, Value: input(0)}, nil, "takes values between 0 and 1"},
		{model.Response{Columns: []string{"hits", "tries"}, Value: input(1), Trials: input(0)}, nil, "4 successes in 1 trials"},
		{model.Response{Columns: []string{"kind"}, Weights: "debt"}, []string{"a", "b"}, `the weight in column "debt" is -1`},
	} {
		c, l := gathered(t, source, tc.response, tc.classes, family.Logistic())
		labels, err := l.Read(c, make([]bool, c.Rows))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(labels.Y, labels.Weight, labels.Count.Used, labels.Count.Dropped)
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%+v: got %s, want %s", tc.response, got, tc.want)
		}
	}
}
