package parquet_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	pq "github.com/parquet-go/parquet-go"

	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/internal/tabletest"
	"github.com/glmx/glmx/table/parquet"
)

// written has two row groups, whose pages take about 0.3 MB for each column as they are decoded.
func written(t *testing.T, levels int, options ...pq.WriterOption) parquet.File {
	t.Helper()
	type row struct {
		X *float64 `parquet:"x,optional"`
		Z float64  `parquet:"z"`
		W float64  `parquet:"w"`
		G *string  `parquet:"g,optional,plain"`
		N int32    `parquet:"n,dict"`
	}
	rows, path := make([]row, 90_000), filepath.Join(t.TempDir(), "t.parquet")
	for i := range rows {
		if rows[i] = (row{Z: float64(-i), W: float64(i) / 2, N: int32(i / 9000)}); i%7 != 0 {
			rows[i].X, rows[i].G = new(float64(i)), new(fmt.Sprint("g", i%levels))
		}
	}
	if err := pq.WriteFile(path, rows, append([]pq.WriterOption{pq.PageBufferSize(64 << 10), pq.MaxRowsPerRowGroup(70_000)}, options...)...); err != nil {
		t.Fatal(err)
	}
	return parquet.File{Path: path}
}

func TestAGroupWhosePagesDoNotFitTogetherIsStaged(t *testing.T) {
	file, tight := written(t, 100), table.Query{ChunkRows: 999, Memory: 700e3}
	want, wantErr := tabletest.Describe(t.Context(), file)
	if got, err := tabletest.Under(t.Context(), file, tight); got != want || err != nil || wantErr != nil {
		t.Errorf("another table: %.80s (%v, %v)", got, err, wantErr)
	}
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "absent"))
	if _, err := tabletest.Under(t.Context(), file, tight); err == nil || !strings.Contains(err.Error(), "set TMPDIR") {
		t.Errorf("with nowhere to stage: %v", err)
	}
	if _, err := tabletest.Under(t.Context(), file, tight, "x"); err != nil {
		t.Errorf("one column needs no staging: %v", err)
	}
}

func TestWhatCannotFitIsRefused(t *testing.T) {
	tight := table.Query{ChunkRows: 999, Memory: 700e3}
	for want, file := range map[string]parquet.File{
		"the largest page of column": written(t, 100, pq.PageBufferSize(1<<20)),
		"the footer":                 written(t, 100, pq.MaxRowsPerRowGroup(100)),
		"the levels of a row group":  written(t, 50_000),
	} {
		if _, err := tabletest.Under(t.Context(), file, tight); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "raise Config.Memory") {
			t.Errorf("want a refusal of %s: %v", want, err)
		}
	}
}
