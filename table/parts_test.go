package table_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/internal/tabletest"
)

func TestAFolderOfCSVFiles(t *testing.T) {
	folder := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(folder, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil || os.WriteFile(path, []byte(text), 0o600) != nil {
			t.Fatal("cannot write ", path)
		}
	}
	write("year=2020/a.csv", "x,g\n1,a\n2,b\n3,a\n")
	write("year=2020/b.CSV", "g;x\r\nc;4,5\r\n")
	write("year=2021/c.csv", "x,g\n")
	write("year=2021/d.csv", "")
	write("year=2021/e.tsv", "x\tg\n6\td\n")
	write("year=2021/.e.tsv.crc", "?")
	write("_temporary/f.csv", "x,g\n7,e\n")
	write("notes.txt", "?")
	got, err := tabletest.Describe(t.Context(), table.CSV{Path: folder})
	if got != `x: 1 2 3 4.5 6; g: "a" "b" "a" "c" "d"; year: 2020 2020 2020 2020 2021` {
		t.Errorf("%s (%v)", got, err)
	}
	write("year=2022/g.csv", "x,h\n8,f\n")
	if _, err := tabletest.Describe(t.Context(), table.CSV{Path: folder}); err == nil || !strings.Contains(err.Error(), `g.csv lacks the column "g"`) {
		t.Error(err)
	}
}

func TestFolderNamesAreUnescaped(t *testing.T) {
	folder := t.TempDir()
	for _, value := range []string{"NA", "__HIVE_DEFAULT_PARTITION__", "a%2Fb", "none", "x%"} {
		part := filepath.Join(folder, "home%20land="+value)
		if os.Mkdir(part, 0o700) != nil || os.WriteFile(filepath.Join(part, "a.csv"), []byte("x\n1\n"), 0o600) != nil {
			t.Fatal("cannot write ", part)
		}
	}
	got, err := tabletest.Describe(t.Context(), table.CSV{Path: folder, Missing: []string{"none"}}, "home land")
	if got != `home land: "NA" "" "a/b" "" "x%"` {
		t.Errorf("%s (%v)", got, err)
	}
}

func TestALinkedFolderIsPartOfTheTable(t *testing.T) {
	folder, other := t.TempDir(), t.TempDir()
	if os.WriteFile(filepath.Join(other, "a.csv"), []byte("x\n1\n"), 0o600) != nil || os.Symlink(other, filepath.Join(folder, "k=7")) != nil {
		t.Skip("cannot make a link")
	}
	if got, err := tabletest.Describe(t.Context(), table.CSV{Path: folder}); got != "x: 1; k: 7" {
		t.Errorf("%s (%v)", got, err)
	}
}
