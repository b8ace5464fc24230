// Command gpu makes one measurement for run.py, beside it, and prints it as JSON.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/glmx/glmx/benchmarks"
	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/optimum"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/internal/solve"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

var (
	kind    = flag.String("backend", backend.CUDA, "auto, go, cpu or cuda")
	columns = flag.Int("columns", 200, "predictors in a row of the input")
	scale   = flag.Float64("scale", 1, "shrinks a simulated job, or takes that share of the input")
)

type measurement map[string]any

func main() {
	flag.Parse()
	jobs := map[string]func(context.Context) measurement{
		"cold": cold, "warm": warm, "pass": pass, "classes": classes, "levels": levels, "cv": cv, "costs": costs,
	}
	job, ok := jobs[flag.Arg(0)]
	if !ok {
		log.Fatal("usage: gpu [flags] cold|warm|pass <ROWS, or gpu [flags] classes|levels|cv|costs")
	}
	benchmarks.Check(json.NewEncoder(os.Stdout).Encode(job(context.Background())))
}

// readRows takes float64 rows, each with the response last, from standard input, which must be a file.
func readRows(ctx context.Context) (rows table.Slices) {
	const piece = 1 << 26
	width := *columns + 1
	height := int(benchmarks.Must(os.Stdin.Stat()).Size()) / 8 / width
	flat := make([]float64, width*min(height, scaled(float64(height))))
	if len(flat) == 0 {
		log.Fatal("standard input is not a file of rows")
	}
	memory.PreferHugePages(flat)
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&flat[0])), 8*len(flat))
	benchmarks.Check(parallel.Each(ctx, parallel.Cores(), (len(raw)+piece-1)/piece, func(_, i int) error {
		_, err := io.ReadFull(io.NewSectionReader(os.Stdin, int64(i*piece), piece), raw[i*piece:min(len(raw), (i+1)*piece)])
		return err
	}))
	for row := range slices.Chunk(flat, width) {
		rows.X, rows.Y = append(rows.X, row[:*columns]), append(rows.Y, row[*columns])
	}
	return rows
}

// timeFit times all that a Go user waits for, in a process that has not yet touched the backend.
func timeFit(ctx context.Context, source table.Source, config train.Config) measurement {
	config.Backend, config.Vcov = *kind, "none"
	start := time.Now()
	fit := benchmarks.Must(train.Fit(ctx, source, config))
	return describe(fit.Model, time.Since(start))
}

func describe(m *model.Model, spent time.Duration) measurement {
	s, coef := m.Summary, slices.Concat(m.Intercept, m.Coef)
	return measurement{
		"seconds": spent.Seconds(), "parts": s.Seconds, "passes": s.Passes, "objective": s.Objective, "backend": s.Backend,
		"coef": coef, "bits": fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%x", coef))),
	}
}

func cold(ctx context.Context) measurement { return timeFit(ctx, readRows(ctx), train.Config{}) }

// warm times what a fit does once the data is on the device: the test of rank, and the search.
func warm(ctx context.Context) measurement {
	rows := readRows(ctx)
	data, err := load.Read(ctx, rows, load.Spec{Likelihood: family.Logistic().Likelihood(), Backend: *kind, InMemory: "this benchmark"})
	benchmarks.Check(err)
	meter := data.Rows.Meter
	times := benchmarks.Time(9, func() []float64 {
		meter.Passes.Store(0)
		p := optimum.NewProblem(data.Rows, false)
		aliased := benchmarks.Must(p.Aliased(ctx))
		result := benchmarks.Must(p.WithoutColumns(aliased.Columns).Find(ctx, solve.Options{Tol: 1e-8}))
		p.X.Unshift(result.Coef)
		return result.Coef
	})
	return measurement{"seconds": times[0].Median.Seconds(), "passes": meter.Passes.Load(), "coef": times[0].Result}
}

func pass(ctx context.Context) measurement {
	contest := benchmarks.Must(benchmarks.NewContest(ctx, *kind, "binomial", readRows(ctx)))
	coef := slices.Repeat([]float64{0.01}, *columns)
	times := benchmarks.Time(15,
		func() []float64 { return benchmarks.Must(contest.Autodiff.Gradient(ctx, coef)) },
		func() []float64 { return benchmarks.Must(contest.Closed.Gradient(ctx, coef)) })
	return measurement{
		"seconds": times[0].Median.Seconds(), "closed": times[1].Median.Seconds(), "difference": benchmarks.Difference(times[0].Result, times[1].Result),
	}
}

// scaled leaves enough rows to meet every class, and most levels twice.
func scaled(rows float64) int { return max(2000, int(rows**scale)) }

// narrowed keeps the rows for each coefficient, since with fewer a fit takes many more passes.
func narrowed(columns float64) int { return max(2, int(columns**scale)) }

func classes(ctx context.Context) measurement {
	rows := simulate.Spec{Rows: scaled(1e6), Columns: narrowed(1000), Correlation: 0.8, Family: "multinomial", Classes: 100, Signal: 2}.Slices()
	return timeFit(ctx, rows, train.Config{Family: family.Multinomial(), Lambda: 1e-5})
}

func levels(ctx context.Context) measurement {
	return timeFit(ctx, withFactors(scaled(1e6)), train.Config{Target: "y", Family: family.Poisson(""), Lambda: 1e-6})
}

const numbersBesideFactors = 10

var levelCounts = []float64{5, 10, 20, 50, 100, 300, 500}

// withFactors draws counts "y" that depend on numbers, and on factors whose levels are ever rarer.
func withFactors(height int) table.Columns {
	rows, rng := simulate.Spec{Rows: height, Columns: numbersBesideFactors, Correlation: 0.5}.Slices(), rand.New(rand.NewPCG(1, 2))
	source, eta := simulate.ByColumn(rows.X), make([]float64, height)
	for _, series := range source {
		floats.AddScaled(eta, 0.08, series.Numbers)
	}
	for j, count := range levelCounts {
		series := table.Series{Name: fmt.Sprint("c", j), Text: make([]string, len(eta))}
		for i := range eta {
			level := int(math.Pow(count+1, rng.Float64()))
			series.Text[i], eta[i] = "v"+strconv.Itoa(level), eta[i]+0.3*math.Sin(float64(level*(j+1)))
		}
		source = append(source, series)
	}
	for i := range eta {
		rows.Y[i] = distuv.Poisson{Lambda: math.Exp(eta[i] - 1.5), Src: rng}.Rand()
	}
	return append(source, table.Series{Name: "y", Numbers: rows.Y})
}

func cv(ctx context.Context) measurement {
	rows := simulate.Spec{Rows: scaled(1e6), Columns: narrowed(500), Correlation: 0.5, Signal: 3, Active: 20}.Slices()
	start := time.Now()
	config := train.PathConfig{Config: train.Config{Backend: *kind}, MinRatio: 0.001}
	result := benchmarks.Must(train.CrossValidate(ctx, rows, train.CVConfig{PathConfig: config}))
	return describe(result.Model, time.Since(start))
}
