package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// counts has a gap in a plain column, a factor with a late level, weights, an exposure and groups.
func counts(from, to int) table.Columns {
	c := table.Columns{{Name: "y"}, {Name: "x"}, {Name: "z"}, {Name: "w"}, {Name: "shop"}, {Name: "kind"}}
	for i := from; i < to; i++ {
		rng := rand.New(rand.NewPCG(uint64(i), 1))
		values := []float64{float64(rng.IntN(4)), 1e3 + rng.NormFloat64(), 0.5 + rng.Float64(), float64(rng.IntN(3)), float64(rng.IntN(50))}
		if i%101 == 7 {
			values[1] = math.NaN()
		}
		for k, value := range values {
			c[k].Numbers = append(c[k].Numbers, value)
		}
		c[5].Text = append(c[5].Text, []string{"b", "a", "late"}[rng.IntN(2+min(i/20_000, 1))])
	}
	return c
}

// servedShards are [Sharded] in this process.
type servedShards []table.Source

func (s servedShards) Open(ctx context.Context) (table.Reader, error) {
	reader, err := s[0].Open(ctx)
	return shardReader{reader, s}, err
}

type shardReader struct {
	table.Reader
	shards servedShards
}

func (r shardReader) Run(ctx context.Context, _ [sha256.Size]byte, request []byte) (*Reply, error) {
	var wire bytes.Buffer
	sum := new(Reply)
	for i, source := range slices.Backward(r.shards) {
		reply := new(Reply)
		if err := cmp.Or(gob.NewEncoder(&wire).Encode(Serve(ctx, request, i, table.Part{Source: source})), gob.NewDecoder(&wire).Decode(reply)); err != nil {
			return nil, err
		}
		sum = sum.Add(reply)
	}
	return sum, nil
}

// misjudged is a table whose header foresees few rows.
type misjudged struct{ table.Source }

func (m misjudged) Open(ctx context.Context) (table.Reader, error) {
	reader, err := m.Source.Open(ctx)
	return misjudgedReader{reader}, err
}

type misjudgedReader struct{ table.Reader }

func (r misjudgedReader) Header() *table.Header {
	header := *r.Reader.Header()
	header.Rows = 1000
	return &header
}

// describe returns the loss and its gradient at one point, in the data's own units, and a sum over the scores of the groups.
func describe(t *testing.T, d *Data) []float64 {
	x := d.Rows.X
	coef, grad, all := make([]float64, x.Columns), make([]float64, x.Columns), make([]int, x.Columns)
	for j := 1; j < len(coef); j++ {
		coef[j], all[j] = math.Sin(float64(j))/1e3, j
		coef[0] += coef[j] * x.Shift[j]
	}
	loss := must(d.Rows.Eval(t.Context(), grad, coef))
	floats.AddScaled(grad, grad[0], x.Shift)
	scores := must(d.Rows.ClusterScores(t.Context(), tally.ClusterScores{Coef: coef, Ways: []int{0}}, all))
	return append(grad, loss, floats.Norm(scores.Row(0), 2), d.Rows.Total, d.Rows.MeanOffset)
}

// Under the race detector this also watches the spill's writers and readers.
func TestRowsAreTheSameWhereverTheyAre(t *testing.T) {
	const rows, tight = 40_000, 1
	spec := Spec{Backend: backend.Go, Spec: frame.Spec{
		Likelihood: family.Poisson("").Likelihood(), Formula: "y ~ x + ns(z, 3) + kind*z", Weights: "w", Exposure: "z", Clusters: []string{"shop"},
	}}
	near := must(Read(t.Context(), counts(0, rows), spec))
	defer near.Free()
	want, shards := describe(t, near), servedShards{counts(0, 9_000), counts(9_000, 9_001), counts(9_001, rows)}
	for name, tc := range map[string]struct {
		source table.Source
		memory int64
	}{
		"on the disk":           {counts(0, rows), tight},
		"on the disk, too late": {misjudged{counts(0, rows)}, int64(overheadOf(backend.Go)) + 3e6},
		"in shards":             {shards, 0},
		"in shards on the disk": {shards, tight},
	} {
		t.Run(name, func(t *testing.T) {
			spec.Memory = tc.memory
			far := must(Read(t.Context(), tc.source, spec))
			defer far.Free()
			if far.Resident != nil || far.Count != near.Count || !reflect.DeepEqual(far.Model.Terms, near.Model.Terms) {
				t.Errorf("resident %t, with rows %v and terms %v", far.Resident != nil, far.Count, far.Model.Terms)
			}
			if got := describe(t, far); !floats.EqualApprox(got, want, 1e-10) {
				t.Errorf("got %v, want %v", got, want)
			}
		})
	}
}

func TestAShardsFaultIsThatOfTheFirst(t *testing.T) {
	shards := servedShards{counts(0, 50), counts(50, 100), counts(100, 150)}
	shards[1].(table.Columns)[0].Numbers[3], shards[2].(table.Columns)[0].Numbers[0] = -1, -2
	_, err := Read(t.Context(), shards, Spec{Backend: backend.Go, Spec: frame.Spec{Likelihood: family.Poisson("").Likelihood(), Formula: "y ~ z"}})
	if err == nil || !strings.Contains(err.Error(), `"y" is -1`) {
		t.Error(err)
	}
}

func TestSamplesMergeToTheSameRowsInAnyOrder(t *testing.T) {
	draw := func(order []int) []int {
		s := newSampler(300, 2000, 0) // The table proves ten times as long.
		for _, k := range order {
			numbers := make([]float64, 1000)
			floats.Span(numbers, float64(1000*k), float64(1000*k+999))
			chunk, keep := s.tap(&table.Chunk{First: 1000 * k, Rows: 1000, Column: func(int, *table.Values) (table.Values, error) {
				return table.Values{Numbers: numbers}, nil
			}}, 1)
			must(chunk.Column(0, nil))
			keep()
		}
		for i, row := range s.Rows {
			if s.Columns[0].Numbers[i] != float64(row) {
				t.Fatalf("row %d has the value of row %g", row, s.Columns[0].Numbers[i])
			}
		}
		return slices.Sorted(slices.Values(s.Rows))
	}
	rng := rand.New(rand.NewPCG(1, 1))
	if a, b := draw(rng.Perm(20)), draw(rng.Perm(20)); !slices.Equal(a, b) || len(a) < 150 || len(a) > 500 {
		t.Errorf("samples of %d and %d rows, want the same of about 300", len(a), len(b))
	}
}

func TestTheLimitThatARefusalNamesIsEnough(t *testing.T) {
	for _, kind := range []string{backend.Go, backend.CPU} {
		for _, d := range []demand{{fitting: 1e8, result: 1e7}, {fitting: 1e7, result: 3e9}} {
			b := newBudget(math.Inf(1), 1e6, kind, 100)
			raised := newBudget(math.Inf(1), int64(b.limitFor(b.roomFor(d), true)), backend.CPU, 100)
			if allowsXLA(raised.limit) && raised.room < raised.roomFor(d) || raised.limit < b.overhead+b.roomFor(d) {
				t.Errorf("%s, %+v: a limit of %g leaves %g", kind, d, raised.limit, raised.room)
			}
		}
	}
}
