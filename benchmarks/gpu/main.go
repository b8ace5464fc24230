// Command gpu makes one measurement for run.py, beside it, and prints it as JSON.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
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
	jobs := map[string]func(context.Context) (measurement, error){
		"cold": cold, "warm": warm, "pass": pass, "classes": classes, "levels": levels, "cv": cv, "costs": costs,
	}
	job, ok := jobs[flag.Arg(0)]
	if !ok {
		log.Fatal("usage: gpu [flags] cold|warm|pass <ROWS, or gpu [flags] classes|levels|cv|costs")
	}
	result, err := job(context.Background())
	if err == nil {
		err = json.NewEncoder(os.Stdout).Encode(result)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// readRows takes float64 rows, each with the response last, from standard input, which must be a file.
func readRows(ctx context.Context) (rows table.Slices, err error) {
	info, err := os.Stdin.Stat()
	if err != nil {
		return rows, err
	}
	const piece = 1 << 26
	width := *columns + 1
	height := int(info.Size()) / 8 / width
	flat := make([]float64, width*min(height, scaled(float64(height))))
	if len(flat) == 0 {
		return rows, errors.New("standard input is not a file of rows")
	}
	memory.PreferHugePages(flat)
	raw := unsafe.Slice((*byte)(unsafe.Pointer(&flat[0])), 8*len(flat))
	err = parallel.Each(ctx, parallel.Cores(), (len(raw)+piece-1)/piece, func(_, i int) error {
		_, err := io.ReadFull(io.NewSectionReader(os.Stdin, int64(i*piece), piece), raw[i*piece:min(len(raw), (i+1)*piece)])
		return err
	})
	for row := range slices.Chunk(flat, width) {
		rows.X, rows.Y = append(rows.X, row[:*columns]), append(rows.Y, row[*columns])
	}
	return rows, err
}

// timeFit times all that a Go user waits for, in a process that has not yet touched the backend.
func timeFit(ctx context.Context, source table.Source, config train.Config) (measurement, error) {
	config.Backend, config.Vcov = *kind, "none"
	start := time.Now()
	fit, err := train.Fit(ctx, source, config)
	if err != nil {
		return nil, err
	}
	return describe(fit.Model, time.Since(start)), nil
}

func describe(m *model.Model, spent time.Duration) measurement {
	s, coef := m.Summary, slices.Concat(m.Intercept, m.Coef)
	return measurement{
		"seconds": spent.Seconds(), "parts": s.Seconds, "passes": s.Passes, "objective": s.Objective, "backend": s.Backend,
		"coef": coef, "bits": fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendf(nil, "%x", coef))),
	}
}

func cold(ctx context.Context) (measurement, error) {
	rows, err := readRows(ctx)
	if err != nil {
		return nil, err
	}
	return timeFit(ctx, rows, train.Config{})
}

// warm times what a fit does once the data is on the device: the test of rank, and the search.
func warm(ctx context.Context) (measurement, error) {
	rows, err := readRows(ctx)
	if err != nil {
		return nil, err
	}
	data, err := load.Read(ctx, rows, load.Spec{Likelihood: family.Logistic().Likelihood(), Backend: *kind, InMemory: "this benchmark"})
	if err != nil {
		return nil, err
	}
	meter := data.Rows.Meter
	times, err := benchmarks.Time(9, func() ([]float64, error) {
		meter.Passes.Store(0)
		p := optimum.NewProblem(data.Rows, false)
		aliased, err := p.Aliased(ctx)
		if err != nil {
			return nil, err
		}
		result, err := p.WithoutColumns(aliased.Columns).Find(ctx, solve.Options{Tol: 1e-8})
		p.X.Unshift(result.Coef)
		return result.Coef, err
	})
	if err != nil {
		return nil, err
	}
	return measurement{"seconds": times[0].Median.Seconds(), "passes": meter.Passes.Load(), "coef": times[0].Result}, nil
}

func pass(ctx context.Context) (measurement, error) {
	rows, err := readRows(ctx)
	if err != nil {
		return nil, err
	}
	contest, err := benchmarks.NewContest(ctx, *kind, "binomial", rows)
	if err != nil {
		return nil, err
	}
	coef := slices.Repeat([]float64{0.01}, *columns)
	times, err := benchmarks.Time(15,
		func() ([]float64, error) { return contest.Autodiff.Gradient(ctx, coef) },
		func() ([]float64, error) { return contest.Closed.Gradient(ctx, coef) })
	if err != nil {
		return nil, err
	}
	return measurement{
		"seconds": times[0].Median.Seconds(), "closed": times[1].Median.Seconds(), "difference": benchmarks.Difference(times[0].Result, times[1].Result),
	}, nil
}

// scaled leaves enough rows to meet every class, and most levels twice.
func scaled(rows float64) int { return max(2000, int(rows**scale)) }

// narrowed keeps the rows for each coefficient, since with fewer a fit takes many more passes.
func narrowed(columns float64) int { return max(2, int(columns**scale)) }

func classes(ctx context.Context) (measurement, error) {
	rows := simulate.Spec{Rows: scaled(1e6), Columns: narrowed(1000), Correlation: 0.8, Family: "multinomial", Classes: 100, Signal: 2}.Slices()
	return timeFit(ctx, rows, train.Config{Family: family.Multinomial(), Lambda: 1e-5})
}

func levels(ctx context.Context) (measurement, error) {
	return timeFit(ctx, withFactors(scaled(1e6)), train.Config{Target: "y", Family: family.Poisson(""), Lambda: 1e-6})
}

const numbersBesideFactors = 10

var levelCounts = []float64{5, 10, 20, 50, 100, 300, 500}

// withFactors draws counts "y" that depend on numbers, and on factors whose levels are ever rarer.
func withFactors(height int) table.Columns {
	rows, rng := simulate.Spec{Rows: height, Columns: numbersBesideFactors, Correlation: 0.5}.Slices(), rand.New(rand.NewPCG(1, 2))
	var source table.Columns
	eta := make([]float64, len(rows.X))
	for j := range numbersBesideFactors {
		series := table.Series{Name: fmt.Sprint("x", j), Numbers: make([]float64, len(eta))}
		for i, x := range rows.X {
			series.Numbers[i], eta[i] = x[j], eta[i]+0.08*x[j]
		}
		source = append(source, series)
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

func cv(ctx context.Context) (measurement, error) {
	rows := simulate.Spec{Rows: scaled(1e6), Columns: narrowed(500), Correlation: 0.5, Signal: 3, Active: 20}.Slices()
	start := time.Now()
	result, err := train.CrossValidate(ctx, rows, train.CVConfig{PathConfig: train.PathConfig{Config: train.Config{Backend: *kind}, MinRatio: 0.001}})
	if err != nil {
		return nil, err
	}
	return describe(result.Model, time.Since(start)), nil
}
