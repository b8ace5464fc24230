package parquet_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/internal/tabletest"
	"github.com/glmx/glmx/table/parquet"
)

func TestEveryWriterGivesTheSameTable(t *testing.T) {
	for _, name := range []string{"pandas.parquet", "polars.parquet", "duckdb.parquet", "plain-v2.parquet", "parts"} {
		got, err := tabletest.Describe(t.Context(), parquet.File{Path: "testdata/" + name})
		if got != `x: 1.5 NaN -2 4; g: "a" "b" "" "b"; y: 0 0 1 1` {
			t.Errorf("%s: %s (%v)", name, got, err)
		}
	}
}

func TestALargeRowGroupComesInPieces(t *testing.T) {
	type row struct {
		X *float64 `parquet:"x,optional"`
		G *string  `parquet:"g,optional,dict"`
		N int32    `parquet:"n,dict"`
	}
	rows, path := make([]row, 5000), filepath.Join(t.TempDir(), "t.parquet")
	for i := range rows {
		if rows[i].N = int32(i % 11); i%7 != 0 {
			rows[i].X, rows[i].G = new(float64(i)), new(fmt.Sprint("g", i/100))
		}
	}
	if err := pq.WriteFile(path, rows, pq.PageBufferSize(1000), pq.MaxRowsPerRowGroup(3000)); err != nil {
		t.Fatal(err)
	}
	want, err := tabletest.Describe(t.Context(), parquet.File{Path: path})
	if err != nil || !strings.HasPrefix(want, "x: NaN 1 2 3") {
		t.Fatalf("%.50s (%v)", want, err)
	}
	for _, size := range []int{1, 37, 1000, 2999} {
		if got, err := tabletest.Under(t.Context(), parquet.File{Path: path}, table.Query{ChunkRows: size}); got != want {
			t.Errorf("chunks of %d rows give another table (%v)", size, err)
		}
	}
}

func TestTypes(t *testing.T) {
	file := parquet.File{Path: "testdata/types.parquet"}
	for _, want := range []string{
		"i8: -3 NaN", "u32: 4e+09 1", "u64: 9.223372036854776e+18 1", "f16: 0.5 -2", "f32: NaN 0.25", "money: -12.34 0.1",
		`flag: "true" ""`, `day: "2024-02-29" ""`, `stamp: "" "2024-02-29 13:05:00"`, "none: NaN NaN",
	} {
		name, _, _ := strings.Cut(want, ":")
		if got, err := tabletest.Describe(t.Context(), file, name); got != want {
			t.Errorf("%s (%v), want %s", got, err, want)
		}
	}
	if _, err := tabletest.Describe(t.Context(), file, "list"); err == nil || !strings.Contains(err.Error(), "Config.Features") {
		t.Errorf("a column of lists: %v", err)
	}
}

func TestDecimalsAndTextAreExact(t *testing.T) {
	file := parquet.File{Path: "testdata/exact.parquet"}
	got, err := tabletest.Describe(t.Context(), tabletest.AsLevels(file))
	if want := `id: "1000000000000000000000000000001" "1000000000000000000000000000002" "-1000000000000000000000000000001"; ` +
		`count: "70001" "-0.05" ""; price: "1.5" "-0.07" "-999"; country: "NA" "" "?"`; got != want {
		t.Errorf("%s (%v)", got, err)
	}
	file.Missing = []string{"?", "-999.0"}
	got, err = tabletest.Describe(t.Context(), file, "count", "price", "country")
	if want := `count: 70001 -0.05 NaN; price: 1.5 -0.07 NaN; country: "NA" "" ""`; got != want {
		t.Errorf("%s (%v)", got, err)
	}
}

func TestAMarkOfAGapIsFoundInFloat32(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.parquet")
	if err := pq.WriteFile(path, []struct{ X float32 }{{-999.9}, {0.5}}); err != nil {
		t.Fatal(err)
	}
	if got, err := tabletest.Describe(t.Context(), parquet.File{Path: path, Missing: []string{"-999.9"}}); got != "X: NaN 0.5" {
		t.Errorf("%s (%v)", got, err)
	}
}

// The library's writer has neither habit, so the test gives them to it.
func TestWhatParquetJavaWrites(t *testing.T) {
	type row struct {
		X *float64 `parquet:"x,optional"`
	}
	var file bytes.Buffer
	if err := pq.Write(&file, make([]row, 2), pq.DataPageVersion(2), pq.Compression(lazySnappy{&pq.Snappy}), pq.KeyValueMetadata("a key", "")); err != nil {
		t.Fatal(err)
	}
	content := bytes.Replace(file.Bytes(), []byte("a key\x18\x00"), []byte("a key"), 1) // Thrift's field 2, of no length.
	if len(content) == file.Len() {
		t.Fatal("the key's value was not found")
	}
	footerSize := content[len(content)-8:]
	binary.LittleEndian.PutUint32(footerSize, binary.LittleEndian.Uint32(footerSize)-2)
	got, err := tabletest.Describe(t.Context(), parquet.File{Path: "t", Reader: io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))})
	if got != "x: NaN NaN" {
		t.Errorf("%s (%v)", got, err)
	}
}

// lazySnappy writes no bytes for no bytes.
type lazySnappy struct{ compress.Codec }

func (lazySnappy) Encode(dst, _ []byte) ([]byte, error) { return dst[:0], nil }

func TestDamagedFilesDoNotPanic(t *testing.T) {
	whole, _ := os.ReadFile("testdata/polars.parquet")
	rng, path, refused := rand.New(rand.NewPCG(1, 1)), filepath.Join(t.TempDir(), "t.parquet"), 0
	for range 500 {
		damaged := slices.Clone(whole)
		damaged[rng.IntN(len(whole))] ^= 1 << rng.IntN(8)
		if err := os.WriteFile(path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := tabletest.Describe(t.Context(), parquet.File{Path: path}); err != nil {
			if refused++; !strings.Contains(err.Error(), "t.parquet") {
				t.Errorf("the error does not name the file: %v", err)
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func ExampleFile() {
	reader, err := parquet.File{Path: "testdata/parts"}.Open(context.Background())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer reader.Close()
	fmt.Println(reader.Header().Rows, "rows and", len(reader.Header().Columns), "columns")
	// Output: 4 rows and 3 columns
}
