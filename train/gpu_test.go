package train_test

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/fartest"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// once is a source that cannot be read again, like a pipe.
type once struct {
	table.Source
	opened bool
}

func (o *once) Open(ctx context.Context) (table.Reader, error) {
	if o.opened {
		return nil, fmt.Errorf("the source was opened twice")
	}
	o.opened = true
	return o.Source.Open(ctx)
}

// gpuJobs take different roads through the solvers. Each fits on the named backend, or on the one that is chosen.
func gpuJobs(t *testing.T) map[string]func(kind string) (*model.Model, error) {
	rows, sparse := shards(t, 1, 1500), simulate.Sparse(1500, 40, 4, "binomial")
	fit := func(source table.Source, config train.Config) func(string) (*model.Model, error) {
		return func(kind string) (*model.Model, error) {
			config.Backend = kind
			result, err := train.Fit(t.Context(), &once{Source: source}, config)
			if err != nil {
				return nil, err
			}
			return result.Model, nil
		}
	}
	return map[string]func(string) (*model.Model, error){
		"dense":       fit(rows, train.Config{Formula: "sold ~ x + z + twice", Profile: true, TestTerms: true, Residuals: true}),
		"levels":      fit(rows, train.Config{Formula: "count ~ x*region", Family: family.NegativeBinomial("", 0), Exposure: "days", Cluster: "shop"}),
		"multinomial": fit(rows, train.Config{Formula: "kind ~ x + region", Family: family.Multinomial(), Holdout: 0.2}),
		"firth":       fit(rows, train.Config{Formula: "sold ~ x + flag", Firth: true}),
		"sparse":      fit(sparse, train.Config{Lambda: 0.002, L1Ratio: 0.5, Tol: 1e-14}),
		"cv": func(kind string) (*model.Model, error) {
			config := train.PathConfig{Config: train.Config{Formula: "sold ~ x + z + region", Backend: kind, Tol: 1e-14}, Count: 4}
			result, err := train.CrossValidate(t.Context(), &once{Source: rows}, train.CVConfig{PathConfig: config, Folds: 3})
			if err != nil {
				return nil, err
			}
			return result.Model, nil
		},
	}
}

func TestAutoFinishesOnTheCPUWhereverTheGPUFails(t *testing.T) {
	for name, fit := range gpuJobs(t) {
		t.Run(name, func(t *testing.T) {
			want, wantErr := fit("go")
			sound := backendtest.StandIn(t, "", 0)
			got, err := fit("")
			if err != nil || wantErr != nil || got.Summary.Backend != "xla:cuda" {
				t.Fatalf("a sound GPU was not taken: %v, %v", err, wantErr)
			}
			fartest.Same(t, want, got)
			for _, stage := range []backendtest.Stage{backendtest.Start, backendtest.Compile, backendtest.Upload, backendtest.Run, backendtest.Download, backendtest.Compute} {
				for _, n := range failurePoints(stage, sound.Count(stage)) {
					t.Run(fmt.Sprint(stage, n), func(t *testing.T) {
						backendtest.StandIn(t, stage, n)
						got, err := fit("")
						if err != nil {
							t.Fatal(err)
						}
						fartest.Same(t, want, got)
						notes := slices.DeleteFunc(slices.Clone(got.Summary.Notes), func(note string) bool { return strings.Contains(note, "GPU failed") })
						movedOnce := got.Summary.Backend != "xla:cuda" && len(got.Summary.Notes) == len(notes)+1
						// A graph that is compiled ahead may never be needed.
						if !slices.Equal(notes, want.Summary.Notes) || !movedOnce && (stage != backendtest.Compile || n == 1) {
							t.Errorf("it ran on %s, with the notes %q", got.Summary.Backend, got.Summary.Notes)
						}
					})
				}
			}
		})
	}
}

// failurePoints spreads over all the times that a fit comes to a stage. Wrong numbers are looked for only at the start.
func failurePoints(stage backendtest.Stage, count int) (points []int) {
	most := 6
	if testing.Short() {
		most = 2
	}
	for k := 0; k < most && (k == 0 || stage != backendtest.Compute); k++ {
		points = append(points, 1+k*(count-1)/(most-1))
	}
	return slices.Compact(points)
}

func TestAGPUThatWasNamedIsNeverReplaced(t *testing.T) {
	backendtest.StandIn(t, backendtest.Run, 3)
	if _, err := gpuJobs(t)["dense"]("cuda"); err == nil || !strings.Contains(err.Error(), backendtest.ErrBroken.Error()) {
		t.Errorf("error %v", err)
	}
}

func TestEveryKindOfFitOnAGPU(t *testing.T) {
	long(t)
	source := shards(t, 2, 2000)
	backendtest.StandIn(t, "", 0)
	fartest.Compare(t, source, source, func(c *train.Config) { c.Backend = "cuda" })
}

func TestRowsThatProveTooManyForMemoryLeaveAChosenGPU(t *testing.T) {
	long(t)
	source, config := shards(t, 2, 40_000), train.Config{Formula: "sold ~ x + z + region"}
	want := mustFit(t, source, config)
	backendtest.StandIn(t, "", 0)
	if got := mustFit(t, understated{source}, config); got.Summary.Backend != "xla:cuda" {
		t.Fatalf("with room for the rows, it ran on %s", got.Summary.Backend)
	}
	gpu := backendtest.StandIn(t, "", 0)
	config.Memory = 1_025e6 + 8e6*int64(runtime.GOMAXPROCS(0)) // About 10 MB beyond what a process with a GPU takes anyway.
	got := mustFit(t, understated{source}, config)
	if fartest.Same(t, want, got); gpu.Count(backendtest.Start) != 1 || gpu.Count(backendtest.Run) > 0 || got.Summary.Backend == "xla:cuda" {
		t.Errorf("it ended on %s, after %d calls of the GPU", got.Summary.Backend, gpu.Count(backendtest.Run))
	}
}
