package table_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/internal/tabletest"
)

func csvOf(text string, options table.CSV) table.CSV {
	options.Path, options.Reader = "t.csv", strings.NewReader(text)
	return options
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		clean = "x,g,y\n1.5,a,0\n-2000,b c,1\n,é,1\n0.25,,0\n"
		want  = `x: 1.5 -2000 NaN 0.25; g: "a" "b c" "é" ""; y: 0 1 1 0`
	)
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(clean))
	_ = w.Close()
	encoder, _ := zstd.NewWriter(nil)
	bzip2, _ := os.ReadFile("testdata/rows.csv.bz2") // In two streams, as pbzip2 writes.
	xz, _ := os.ReadFile("testdata/rows.csv.xz")
	for name, c := range map[string]struct {
		text    string
		options table.CSV
	}{
		"clean":             {text: clean},
		"no last newline":   {text: strings.TrimSpace(clean)},
		"Excel":             {text: "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"old Mac":           {text: strings.ReplaceAll(clean, "\n", "\r")},
		"UTF-16":            {text: utf16},
		"gzip":              {text: zipped.String()},
		"zstd":              {text: string(encoder.EncodeAll([]byte(clean), nil))},
		"bzip2":             {text: string(bzip2)},
		"xz":                {text: string(xz)},
		"two indexes":       {text: ",,x,g,y\n0,0,1.5,a,0\n0,1,-2000,b c,1\n1,0,,é,1\n1,1,0.25,,0\n"},
		"Stata's dot":       {text: strings.Replace(clean, "\n,", "\n.,", 1)},
		"SAS's special gap": {text: strings.Replace(clean, "\n,", "\n.Z,", 1)},
		"a code, respelt":   {strings.Replace(clean, "\n,", "\n-999.0,", 1), table.CSV{Missing: []string{"-999"}}},
		"notes at the end":  {clean + "Total,,2\n,,\n\"Source:\nus\"\n\"\",\"\",\"\"\n\n", table.CSV{SkipLast: 2}},
		"tabs":              {text: strings.ReplaceAll(clean, ",", "\t")},
		"padded":            {text: strings.ReplaceAll(clean, ",", "  ,\u00a0")},
		"a separator hint":  {text: "sep=|\n" + strings.ReplaceAll(clean, ",", "|")},
		"decimal commas":    {text: strings.NewReplacer(",", ";", ".", ",").Replace(clean)},
		"title and gaps":    {text: "Results,,\n\"Exported, today\"\n,,\n" + strings.ReplaceAll(clean, "1\n", "1\n\n,,\n")},
		"comments":          {text: "# made by a tool, version 2, today, here\n" + clean},
		"trailing commas":   {text: strings.ReplaceAll(clean, "\n", ",,\n")},
		"accents apart":     {text: strings.ReplaceAll(clean, "é", "e\u0301")},
		"R's write.csv":     {text: "\"\",\"x\",\"g\",\"y\"\n\"1\",1.5,\"a\",0\n\"2\",-2e+03,\"b c\",1\n\"3\",NA,\"é\",1\n\"4\",.25,NA,0\n"},
		"R's write.table":   {"x g y\n1 1.5 a 0\n2 -2000 \"b c\" 1\n3 NA é 1\n4 0.25 NA 0\n", table.CSV{Separator: ' '}},
		"quoted commas":     {text: "x,g,y\n\"1,5\",a,0\n-2000,b c,1\n,é,1\n\"0,25\",,0\n"},
		"declared grouping": {strings.Replace(clean, "-2000", `"-2,000.0"`, 1), table.CSV{Decimal: '.'}},
		"Latin-1":           {strings.ReplaceAll(clean, "é", "\xe9"), table.CSV{Encoding: "latin1"}},
		"a code for gaps":   {strings.Replace(clean, "\n,", "\n-999,", 1), table.CSV{Missing: []string{"-999"}}},
	} {
		if got, err := tabletest.Describe(t.Context(), csvOf(c.text, c.options)); got != want {
			t.Errorf("%s: %s (%v)", name, got, err)
		}
	}
}

func TestDoubtfulFilesNameTheCause(t *testing.T) {
	long := "x,y\n" + strings.Repeat("1.25,0\n", 400_000)
	for text, wants := range map[string][]string{
		long + "l,1\n":                        {"line 400002", `"x"`, "Config.Categorical"},
		long + "\"1,234\",1\n":                {"line 400002", "CSV.Decimal"},
		long + "\xe9,1\n":                     {"line 400002", "CSV.Encoding"},
		long + "1\n":                          {"line 400002", "1 cell"},
		"x,y\n5%,0\n7%,1\n":                   {"line 2", "percent"},
		"x,y\n$5,0\n$7,1\n":                   {"line 2", "currency"},
		"x,y\n\"1,234\",0\n\"5,678\",1\n":     {"line 2", "CSV.Decimal"},
		"x;y\n1.234;0\n5.678;1\n":             {`"5.678"`, "CSV.Decimal"},
		"x,g\n1,\"a\nb\"\n2,\"c\n3,d\n":       {"line 4", "never closed"},
		"x,y\n1,0\n2,1,3\n4,1\n":              {"line 3", "more cells"},
		"1,0\n2,1\n":                          {"line 1", "CSV.NoHeader"},
		"x\x00,\x00y\x00\n\x00":               {"CSV.Encoding"},
		"\x1f\x8b\x08\x00\x00\x00":            {"cut short"},
		"\xfd7zXZ\x00\x00":                    {"cut short"},
		"PK\x03\x04\x00":                      {"zip archive"},
		"PAR1\x15\x00":                        {"parquet.File"},
		long + `1,"5\" pipe"`:                 {"line 400002", "CSV.Backslash"},
		long + "Total,1\n":                    {"line 400002", "CSV.SkipLast = 1"},
		"\n\n":                                {"empty"},
		strings.Repeat("x", 65<<20):           {"limit"},
		strings.Repeat("x,", 1_000_001) + "x": {"limit"},
	} {
		_, err := tabletest.Describe(t.Context(), csvOf(text, table.CSV{}))
		for _, want := range wants {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: error %v lacks %q", text[max(0, len(text)-30):], err, want)
			}
		}
	}
}

func TestQuotesAndBackslashes(t *testing.T) {
	for text, want := range map[string]string{
		`"15\" screen";1` + "\n" + `"a;\\";2` + "\n" + `"";3`: `g: "15\" screen" "a;\\" ""; y: 1 2 3`,
		`"15\"";1` + "\n" + `C:\dir;2`:                        `g: "15\"" "C:\\dir"; y: 1 2`,
		`"C:\";1` + "\n" + `"\\host ""a""";2`:                 `g: "C:\\" "\\\\host \"a\""; y: 1 2`,
	} {
		if got, err := tabletest.Describe(t.Context(), csvOf("g;y\n"+text, table.CSV{})); got != want {
			t.Errorf("%s: %s (%v)", text, got, err)
		}
	}
	const rows = 200_000
	got, err := tabletest.Describe(t.Context(), csvOf("g,y\n"+strings.Repeat("\"\\\"\n\\\",\",0\n", rows), table.CSV{}), "g")
	if got != "g:"+strings.Repeat(` "\"\n\","`, rows) {
		t.Errorf("across pieces: %.50s (%v)", got, err)
	}
}

func TestGapsAmongLevels(t *testing.T) {
	const text = "code,country,file,size\n1,NA,.a,NA\n.,US,.c,2\n.b,null,.,3\n2,,.c,5\n"
	for want, options := range map[string]table.CSV{
		`code: "1" "" "" "2"; country: "" "US" "" ""; file: ".a" ".c" "." ".c"`:  {},
		`code: "1" "." "" "2"; country: "NA" "US" "" ""; file: "" ".c" "." ".c"`: {NotMissing: []string{"NA", "."}, Missing: []string{".a"}},
	} {
		if got, err := tabletest.Describe(t.Context(), tabletest.AsLevels(csvOf(text, options)), "code", "country", "file"); got != want {
			t.Errorf("%s (%v)", got, err)
		}
	}
	got, err := tabletest.Describe(t.Context(), csvOf(text, table.CSV{NotMissing: []string{"NA"}}), "file", "size")
	if got != `file: ".a" ".c" "." ".c"; size: NaN 2 3 5` {
		t.Errorf("%s (%v)", got, err)
	}
}

func TestAFileThatChangesDuringTheReadIsAnError(t *testing.T) {
	for name, text := range map[string]string{"t.csv": "x,y\n" + strings.Repeat("1.25,0\n", 1_000_000), "t": strings.Repeat("1 2:3\n", 1_000_000)} {
		for _, size := range []int{len(text) - 42, len(text) - 3, len(text)} {
			path := filepath.Join(t.TempDir(), name)
			if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
			reader, err := table.CSV{Path: path}.Open(t.Context())
			if err != nil || os.Truncate(path, int64(size)) != nil || os.Chtimes(path, time.Time{}, time.Unix(1e9, 0)) != nil {
				t.Fatal("the set-up failed: ", err)
			}
			err = reader.Scan(t.Context(), table.Query{}, func(*table.Chunk) (func() error, error) { return nil, nil })
			if !errors.Is(errors.Join(err, reader.Close()), watch.ErrChanged) {
				t.Errorf("%s cut to %d bytes: error %v", name, size, err)
			}
		}
	}
}

// Records with quoted line breaks straddle the pieces that workers take.
func TestLongFilesMatchTheStandardWriter(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var text strings.Builder
	w, want := csv.NewWriter(&text), table.Columns{{Name: "x"}, {Name: "note"}}
	_ = w.Write([]string{"x", "note"})
	for range 150_000 {
		number := strconv.FormatFloat(rng.NormFloat64()*math.Pow(10, float64(rng.IntN(12)-4)), "feg"[rng.IntN(3)], rng.IntN(19)-1, 64)
		note := []string{"plain", "two\nlines", "a,b", `5" pipe`, `"`, "x\n\"\ny"}[rng.IntN(6)]
		_ = w.Write([]string{number, note})
		x, _ := strconv.ParseFloat(number, 64)
		want[0].Numbers, want[1].Text = append(want[0].Numbers, x), append(want[1].Text, note)
	}
	w.Flush()
	got, err := tabletest.Describe(t.Context(), csvOf(text.String(), table.CSV{}))
	if same, _ := tabletest.Describe(t.Context(), want); got != same {
		t.Errorf("the file and the slices differ (%v)", err)
	}
}

func TestLIBSVM(t *testing.T) {
	got, err := tabletest.Describe(t.Context(), table.LIBSVM{Reader: strings.NewReader("# note\n+1 qid:3 0:1 7:-2.5e1 # why\r\n\n-1\n0\t3:.5")})
	if want := "label: 1 -1 0; sparse: [0 7]=[1 -25] []=[] [3]=[0.5]"; got != want {
		t.Errorf("%s (%v)", got, err)
	}
	if got, err := tabletest.Describe(t.Context(), csvOf("-1 \n+1 3:1 11:1 \n", table.CSV{})); got != "label: -1 1; sparse: []=[] [3 11]=[1 1]" {
		t.Errorf("under another name: %s (%v)", got, err)
	}
	for _, bad := range []string{"1 1:2\nyes 1:2", "1 1:2\n1 a:2", "1 1:2\n1 1:nan", "1 1:2\n1 99999999999:1", "1 1:2\n1 3:"} {
		if _, err := tabletest.Describe(t.Context(), table.LIBSVM{Reader: strings.NewReader(bad)}); err == nil || !strings.Contains(err.Error(), "line 2") {
			t.Errorf("%q: error %v", bad, err)
		}
	}
}

// A fault in a parser reaches the caller as a recovered runtime error, so that is what these look for.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"a,b\n1,\"x\"\"\"\r\n,\n", "t;;\n\na;b;c\n1,5;x;\n", "1 2:3 # c\n", "a\n\"\"\n1"} {
		f.Add(seed, false)
	}
	f.Fuzz(func(t *testing.T, text string, noHeader bool) {
		for _, source := range []table.Source{csvOf(text, table.CSV{NoHeader: noHeader}), csvOf(text, table.CSV{Backslash: noHeader, SkipLast: 2}), table.LIBSVM{Reader: strings.NewReader(text)}} {
			if _, err := tabletest.Describe(t.Context(), source); err != nil && strings.HasPrefix(err.Error(), "runtime error") {
				t.Fatal(err)
			}
		}
	})
}

func ExampleCSV() {
	reader, err := table.CSV{Reader: strings.NewReader("dose;group\n0,5;treated\n")}.Open(context.Background())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer reader.Close()
	for _, column := range reader.Header().Columns {
		fmt.Println(column.Name, "is text:", column.Text)
	}
	// Output:
	// dose is text: false
	// group is text: true
}
