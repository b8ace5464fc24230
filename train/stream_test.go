package train_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/fartest"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

const tiny = 1 // A limit on memory under which any table streams, in several windows.

func shards(t *testing.T, files, rows int) table.CSV {
	t.Helper()
	folder := t.TempDir()
	if err := simulate.Shards(folder, files, rows); err != nil {
		t.Fatal(err)
	}
	return table.CSV{Path: folder}
}

func TestStreamingGivesTheFitInMemory(t *testing.T) {
	source := shards(t, 4, 4000)
	backendtest.Each(t, func(t *testing.T, kind string) {
		var names []string
		if kind != "go" || testing.Short() {
			names = []string{"logistic", "trials", "multinomial", "poisson"}
		}
		fartest.Compare(t, source, source, func(c *train.Config) { c.Memory, c.Backend = tiny, kind }, names...)
	})
}

func TestAPathStreams(t *testing.T) {
	source, config := shards(t, 2, 2000), train.PathConfig{Config: train.Config{Formula: "sold ~ x + z + region"}, Count: 10}
	want, wantErr := train.FitPath(t.Context(), source, config)
	config.Memory = tiny
	got, err := train.FitPath(t.Context(), source, config)
	if err != nil || wantErr != nil || len(got.Points) != len(want.Points) {
		t.Fatal(err, wantErr)
	}
	for i, point := range want.Points {
		requireClose(t, "objective", []float64{got.Points[i].Objective}, []float64{point.Objective}, 1e-8)
	}
}

// understated claims to be short, as a compressed file or a pipe may.
type understated struct{ table.Source }

func (u understated) Open(ctx context.Context) (table.Reader, error) {
	reader, err := u.Source.Open(ctx)
	return understatedReader{reader}, err
}

type understatedReader struct{ table.Reader }

func (u understatedReader) Header() *table.Header {
	header := *u.Reader.Header()
	header.Rows = 5000
	return &header
}

func TestATableThatProvesTooLongStartsToStream(t *testing.T) {
	long(t)
	rows := simulate.Spec{Rows: 1_500_000, Columns: 20, Correlation: 0.5, Family: "binomial", Signal: 1}.Slices()
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	config := train.Config{Memory: 600e6, Backend: "go"}
	if _, err := train.Fit(t.Context(), understated{rows}, config); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Fatal("with nowhere to spill: ", err)
	}
	t.Setenv("TMPDIR", t.TempDir())
	fartest.Same(t, mustFit(t, rows, train.Config{}), mustFit(t, understated{rows}, config))
}

func TestTheSpillHasNoNameToLeaveBehind(t *testing.T) {
	source, folder, looked := shards(t, 2, 500), t.TempDir(), false
	t.Setenv("TMPDIR", folder)
	mustFit(t, source, train.Config{Formula: "sold ~ x", Memory: tiny, Progress: func(train.Progress) {
		names, err := os.ReadDir(folder)
		if looked = true; err != nil || len(names) > 0 {
			t.Errorf("during the fit there is %v (%v)", names, err)
		}
	}})
	if !looked {
		t.Error("the fit never reported")
	}
}

func TestAFileThatChangesBetweenPassesIsAnError(t *testing.T) {
	source := shards(t, 2, 500)
	path := filepath.Join(source.Path, "part-01.csv")
	_, err := train.Fit(t.Context(), source, train.Config{Formula: "sold ~ x", Memory: tiny, Solver: "lbfgs", Progress: func(p train.Progress) {
		if p.Stage == "fitting" {
			_ = os.Truncate(path, 100)
		}
	}})
	if !errors.Is(err, train.ErrChanged) || !strings.Contains(err.Error(), path) {
		t.Error(err)
	}
}

func ExampleConfig_memory() {
	result, err := train.Fit(context.Background(), table.CSV{Path: "../examples/data/penguins.csv"},
		train.Config{Formula: "sex ~ species + body_mass_g", Memory: 1 << 30})
	if err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%.2f\n", result.Model.Summary.Deviance)
	// Output: 212.09
}

func TestTheLimitThatARefusalAsksForIsEnough(t *testing.T) {
	source, config := shards(t, 1, 3000), train.Config{Formula: "cost ~ factor(shop)*region*poly(x, 3)", Family: family.Gaussian(""), Vcov: "hc0", Memory: tiny}
	_, err := train.Fit(t.Context(), source, config)
	asked := regexp.MustCompile(`matrix.*raise Config.Memory to ([^,]+)`).FindStringSubmatch(fmt.Sprint(err))
	if asked == nil {
		t.Fatalf("error %v", err)
	}
	limit, _ := humanize.ParseBytes(asked[1])
	config.Memory = int64(limit)
	if _, err := train.Fit(t.Context(), source, config); err != nil {
		t.Errorf("under %s: %v", asked[1], err)
	}
}
