package parquet_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/glmx/glmx/table/internal/tabletest"
	"github.com/glmx/glmx/table/parquet"
)

// lakeWith copies the Delta Lake table, and adds a file to it.
func lakeWith(t *testing.T, name, content string) string {
	t.Helper()
	root := filepath.Join(t.TempDir(), "lake")
	if os.CopyFS(root, os.DirFS("testdata/delta")) != nil || os.WriteFile(filepath.Join(root, name), []byte(content), 0o600) != nil {
		t.Fatal("cannot copy the table")
	}
	return root
}

func TestADeltaTableIsReadAtItsLatestVersion(t *testing.T) {
	const latest = `x: 1 3 2 5; g: "NA" "" "a b%" "new"; z: NaN NaN NaN 0.5`
	for path, want := range map[string]string{
		"testdata/delta":      latest,
		"testdata/delta/g=NA": `x: 1; g: "NA"; z: NaN`,
		lakeWith(t, "_delta_log/00000000000000000003.checkpoint.0000000001.0000000002.parquet", "the other part was never written"): latest,
	} {
		if got, err := tabletest.Describe(t.Context(), parquet.File{Path: path}); got != want {
			t.Errorf("%s: %s (%v)", path, got, err)
		}
	}
}

func TestADeltaTableThatWouldBeMisreadIsRefused(t *testing.T) {
	const next = "_delta_log/00000000000000000004.json"
	for want, root := range map[string]string{
		"deletion vector": lakeWith(t, next, `{"add": {"path": "a.parquet", "deletionVector": {"cardinality": 1}}}
			{"remove": {"path": "a.parquet"}}`),
		"column mapping": lakeWith(t, next, `{"metaData": {"configuration": {"delta.columnMapping.mode": "name"}}}`),
		"catalogManaged": lakeWith(t, next, `{"protocol": {"minReaderVersion": 3, "readerFeatures": ["timestampNtz", "catalogManaged"]}}`),
		"outside":        lakeWith(t, next, `{"add": {"path": "file:/other/a.parquet"}}`),
		"is outside":     lakeWith(t, next, `{"add": {"path": "%2E%2E/a.parquet"}}`),
		"damaged":        lakeWith(t, next, `{"remove": {"pa`),
		"04.json":        lakeWith(t, "_delta_log/00000000000000000005.json", "{}"),
	} {
		if _, err := tabletest.Describe(t.Context(), parquet.File{Path: root}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v lacks %q", err, want)
		}
	}
}

func TestOtherLakesAreRefused(t *testing.T) {
	for want, marker := range map[string]string{"Iceberg": "metadata/v1.metadata.json", "Hudi": "data/.hoodie"} {
		root := t.TempDir()
		if os.CopyFS(filepath.Join(root, "data"), os.DirFS("testdata/parts")) != nil || os.MkdirAll(filepath.Join(root, marker), 0o700) != nil {
			t.Fatal("cannot copy the table")
		}
		if _, err := tabletest.Describe(t.Context(), parquet.File{Path: filepath.Join(root, "data")}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v lacks %q", err, want)
		}
	}
}

func TestADeltaTableIsKnownThroughALinkAndFromAbove(t *testing.T) {
	root, link := lakeWith(t, "notes.txt", ""), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(filepath.Join(root, "g=NA"), link); err != nil {
		t.Skip(err)
	}
	if got, err := tabletest.Describe(t.Context(), parquet.File{Path: link}, "x"); got != "x: 1" {
		t.Errorf("through a link: %s (%v)", got, err)
	}
	if _, err := tabletest.Describe(t.Context(), parquet.File{Path: filepath.Dir(root)}); err == nil || !strings.Contains(err.Error(), "Delta Lake") {
		t.Errorf("from above: error %v", err)
	}
}
