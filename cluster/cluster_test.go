package cluster

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/memfs"

	"github.com/glmx/glmx/internal/fartest"
	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/simulate"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/parquet"
	"github.com/glmx/glmx/train"
)

// These run on Prism, in this process.
func TestMain(m *testing.M) {
	flag.Parse()
	beam.Init()
	slog.SetDefault(slog.New(slog.DiscardHandler))
	os.Exit(m.Run())
}

func write(t *testing.T, files, rows int) table.CSV {
	t.Helper()
	folder := t.TempDir()
	if err := simulate.Shards(folder, files, rows); err != nil {
		t.Fatal(err)
	}
	return table.CSV{Path: folder}
}

func TestBeamGivesTheFitInMemory(t *testing.T) {
	files := write(t, 4, 3000)
	header, _ := os.ReadFile(filepath.Join(files.Path, "part-00.csv"))
	if err := os.WriteFile(filepath.Join(files.Path, "none.csv"), header[:strings.IndexByte(string(header), '\n')+1], 0o600); err != nil {
		t.Fatal(err)
	}
	fartest.Compare(t, files, Source{Files: files}, func(*train.Config) {})
	t.Run("with workers that stream", func(t *testing.T) {
		fartest.Compare(t, files, Source{Files: files}, func(c *train.Config) { c.Memory = 1 }, "poisson", "bases")
	})
}

func TestShardsAndStateInAnObjectStore(t *testing.T) {
	const folder = "../table/parquet/testdata/parts"
	for _, name := range []string{"y=0/part-0.parquet", "y=1/part-0.parquet"} {
		content, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			t.Fatal(err)
		}
		memfs.Write("memfs://rows/"+name, content)
	}
	config := train.Config{Formula: "x ~ y", Family: family.Gaussian("")}
	want, wantErr := train.Fit(t.Context(), parquet.File{Path: folder}, config)
	got, err := train.Fit(t.Context(), Source{Files: parquet.File{Path: "memfs://rows/*/*.parquet"}, State: "memfs://state"}, config)
	if err != nil || wantErr != nil {
		t.Fatal(err, wantErr)
	}
	fartest.Same(t, want.Model, got.Model)
}

func TestWorkersAgreeOnWhatTheFilesMean(t *testing.T) {
	spellings := t.TempDir()
	for name, text := range map[string]string{"a.csv": "x,g\n1,1\n2,2\n4,1\n9,2\n", "b.csv": "x,g\n3,1.0\n7,2.0\n5,.\n6,2.0\n"} {
		if err := os.WriteFile(filepath.Join(spellings, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for formula, files := range map[string]table.Source{
		"x ~ factor(g)": table.CSV{Path: spellings},
		"x ~ 1":         parquet.File{Path: "../table/parquet/testdata/delta", Missing: []string{"3"}},
	} {
		config := train.Config{Formula: formula, Family: family.Gaussian("")}
		want, wantErr := train.Fit(t.Context(), files, config)
		got, err := train.Fit(t.Context(), Source{Files: files}, config)
		if err != nil || wantErr != nil {
			t.Fatal(err, wantErr)
		}
		fartest.Same(t, want.Model, got.Model)
	}
	_, err := train.Fit(t.Context(), Source{Files: parquet.File{Path: "../table/parquet/testdata/delta/*/*.parquet"}}, train.Config{Formula: "x ~ 1"})
	if err == nil || !strings.Contains(err.Error(), "Delta Lake") {
		t.Errorf("a pattern within a Delta Lake table: error %v", err)
	}
}

func saved(t *testing.T, state string) map[string]os.FileInfo {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(state, "*.pass"))
	infos := map[string]os.FileInfo{}
	for _, path := range paths {
		infos[path], _ = os.Stat(path)
	}
	return infos
}

func TestAFitGoesOnFromItsState(t *testing.T) {
	files := write(t, 3, 5000)
	source, config := Source{Files: files, State: filepath.Join(t.TempDir(), "state")}, train.Config{Formula: "sold ~ x + z + region"}
	want, err := train.Fit(t.Context(), files, config)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupted := config
	interrupted.Progress = func(train.Progress) { cancel() }
	if _, err := train.Fit(ctx, source, interrupted); err == nil {
		t.Fatal("the fit was not interrupted")
	}
	before := saved(t, source.State)
	got, err := train.Fit(t.Context(), source, config)
	if err != nil {
		t.Fatal(err)
	}
	fartest.Same(t, want.Model, got.Model)
	after := saved(t, source.State)
	if len(before) < 3 || len(after) != got.Model.Summary.Passes || len(after) == len(before) {
		t.Errorf("%d passes were saved, and then %d, of %d", len(before), len(after), got.Model.Summary.Passes)
	}
	for path, info := range before {
		if !os.SameFile(info, after[path]) {
			t.Errorf("%s was made again", path)
		}
	}

	if err := simulate.Shards(files.Path, 3, 4000); err != nil {
		t.Fatal(err)
	}
	if got, err = train.Fit(t.Context(), source, config); err != nil || got.Model.Summary.Rows.Used+got.Model.Summary.Rows.Dropped != 12_000 {
		t.Error("the state of other rows was used: ", err)
	}
}

func TestAShardThatChangesIsAnError(t *testing.T) {
	files := write(t, 2, 2000)
	_, err := train.Fit(t.Context(), Source{Files: files}, train.Config{Formula: "sold ~ x", Solver: "lbfgs", Progress: func(train.Progress) {
		_ = simulate.Shards(files.Path, 2, 2001)
	}})
	if !errors.Is(err, train.ErrChanged) {
		t.Error(err)
	}
}

func TestEveryShardCountsOnce(t *testing.T) {
	reader, err := Source{Files: write(t, 3, 10)}.Open(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for i, shards := range [][]int{{0, 1, 2}, {0, 1}, {0, 1, 1}, {0, 1, 1, 2}} {
		sum := sums{}
		for _, shard := range shards {
			sum = addSums(sum, sums{&load.Reply{Shards: []int{shard}}})
		}
		if err := reader.(*driver).check(t.Context(), sum.reply, 3); (err == nil) != (i == 0) {
			t.Errorf("shards %v: %v", shards, err)
		}
	}
}
