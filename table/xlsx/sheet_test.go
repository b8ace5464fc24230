package xlsx_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"html"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/table/internal/tabletest"
	"github.com/glmx/glmx/table/xlsx"
)

// parts are those of a workbook, by name.
type parts map[string]string

const sheetPart = "xl/s.xml"

// pack writes the least workbook there is, with the given parts added or in place of its own.
func pack(t testing.TB, own parts) xlsx.File {
	t.Helper()
	all := parts{
		"_rels/.rels":     `<Relationships><Relationship Id="a" Type="x/officeDocument" Target="xl/workbook.xml"/></Relationships>`,
		"xl/workbook.xml": index(""),
		"xl/_rels/workbook.xml.rels": `<Relationships><Relationship Id="s" Type="x/worksheet" Target="/xl/s.xml"/>
			<Relationship Id="t" Type="x/sharedStrings" Target="Strings.xml"/><Relationship Id="u" Type="x/styles" Target="styles.xml"/></Relationships>`,
		"xl/styles.xml": "<styleSheet/>",
	}
	maps.Copy(all, own)
	var content bytes.Buffer
	archive := zip.NewWriter(&content)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		part, _ := archive.Create(name)
		_, _ = part.Write([]byte(all[name]))
	}
	file := xlsx.File{Path: filepath.Join(t.TempDir(), "book.xlsx")}
	if err := errors.Join(archive.Close(), os.WriteFile(file.Path, content.Bytes(), 0o600)); err != nil {
		t.Fatal(err)
	}
	return file
}

func index(settings string) string {
	return `<workbook xmlns:r="r">` + settings + `<sheets><sheet name="data" r:id="s"/></sheets></workbook>`
}

// sheetOf takes rows of cells between spaces: a number, a word, _ for none, or XML with + for a space.
func sheetOf(after string, rows ...string) string {
	var b strings.Builder
	for _, row := range rows {
		b.WriteString("<row>")
		for _, cell := range strings.Fields(row) {
			switch {
			case cell == "_":
				b.WriteString("<c/>")
			case cell[0] == '<':
				b.WriteString(strings.ReplaceAll(cell, "+", " "))
			case cell[0] <= '9':
				b.WriteString("<c><v>" + cell + "</v></c>")
			default:
				b.WriteString(`<c t="inlineStr"><is><t>` + cell + "</t></is></c>")
			}
		}
		b.WriteString("</row>")
	}
	return "<worksheet><sheetData>" + b.String() + "</sheetData>" + after + "</worksheet>"
}

func TestWhatAWorkbookRecords(t *testing.T) {
	for want, book := range map[string]parts{
		`g: "a" "a" "a" "b" "c"; x: 1 2 3 4 NaN`: {sheetPart: sheetOf(
			`<mergeCells><mergeCell ref="A4:A6"/><mergeCell ref="A1:B1"/><mergeCell ref="A2:A3"/><mergeCell ref="B2:B3"/></mergeCells>`,
			"Title", "g x", "", "a 1", "_ 2", "hidden 3", "b 4", "c")},
		"g:" + strings.Repeat(` "a"`, 20_002): {sheetPart: sheetOf(`<mergeCells><mergeCell ref="A20002:A20003"/></mergeCells>`,
			slices.Concat([]string{"g Unnamed:&#32;1"}, slices.Repeat([]string{"a"}, 20_001), []string{"_ 1"})...)},
		`g: "a" "" "b"; x: 1 2 NaN`: {sheetPart: sheetOf("", "g x", "a 1", `<c+t="e"><f>Z1</f><v>#REF!</v></c> 2`, `b <c+t="e"><v>#DIV/0!</v></c>`)},
		`x: 1 5; y: 2 6`: {
			sheetPart:             sheetOf(`<tableParts><tablePart r:id="k"/></tableParts>`, "x y", "1 2", "5 6", "Mean <c><f>AVERAGE(B2:B3)</f></c>"),
			"xl/_rels/s.xml.rels": `<Relationships><Relationship Id="k" Type="x/table" Target="../t.xml"/></Relationships>`,
			"t.xml":               `<table ref="A1:B4" totalsRowCount="1"/>`,
		},
		`x: 0 2`: {"xl/workbook.xml": index(`<calcPr fullCalcOnLoad="1"/>`), sheetPart: sheetOf("", "x", "<c><f>0</f><v>0</v></c>", "<c><f>2</f><v>2</v></c>")},
		`g: "東京 <1>" "a\nb_x000D_" "<&amp;" "2024-02-29 13:05:00"`: {
			"xl/strings.xml": `<?xml version="1.0"?><sst><si><t>g</t></si><si><r><rPr><b/></rPr><t xml:space="preserve">東京 </t></r>
				<r><t>&lt;&#49;&gt;</t></r><rPh><t>トウキョウ</t></rPh></si><!-- <si><t>no</t></si> --><si><t>a_x000D_&#10;b_x005F_x000D_</t></si></sst>`,
			sheetPart: "\uFEFF" + `<x:worksheet xmlns:x="a>b"><x:sheetData> <x:row r = '2'><x:c r="B2" t='s'> <x:v>0</x:v> </x:c></x:row >
				<x:row><x:c/><x:c t="s"><x:v>1</x:v></x:c></x:row><x:row r="9"/><x:row><x:c r="B10" t="s"><x:v>2</x:v></x:c></x:row>
				<x:row><x:c/><x:c t="str"><x:v><![CDATA[<&amp;]]></x:v></x:c></x:row>
				<x:row><x:c/><x:c t="d"><x:v>2024-02-29T13:05:00Z</x:v></x:c></x:row></x:sheetData></x:worksheet>`,
		},
	} {
		if got, err := tabletest.Describe(t.Context(), pack(t, book)); got != want {
			t.Errorf("%.200s (%v), want %.200s", got, err, want)
		}
	}
}

func TestTheFormatSaysWhatIsADate(t *testing.T) {
	for _, c := range []struct{ format, stored, want string }{
		{"17", "44197", "2021-01-01"}, {"31", "59", "1900-02-28"}, {"22", "61.5", "1900-03-01 12:00:00"}, {"20", "0.5451388888888888", "13:05:00"},
		{"46", "1.5", "36:00:00"}, {"4", "0.10000000000000001", "0.1"}, {"49", "44197", "44197"},
		{"mmm\\-yy", "44197", "2021-01-01"}, {"[$-F800]dddd", "44197", "2021-01-01"}, {"yyyy", "44197", "2021-01-01"},
		{`"Q"m;@`, "44197", "2021-01-01"}, {"DD.MM.YYYY", "44197", "2021-01-01"}, {"mm:ss.00", "0.00001", "00:00:00.864"}, {"[mm]:ss", "-1", "-24:00:00"},
		{`0" days"`, "7", "7"}, {"[Red]0.00E+00", "7", "7"}, {"#,##0 DM", "7", "7"}, {"0.0 m", "7", "7"}, {`General\ \m`, "7", "7"},
		{`_-[$SEK]\ * #,##0_-`, "7", "7"}, {"[Magenta]General", "7", "7"}, {`"yes";"no"`, "7", "7"},
	} {
		styles := fmt.Sprintf(`<numFmts><numFmt numFmtId="14" formatCode="%s"/></numFmts><cellXfs><xf/><xf numFmtId="14"/></cellXfs>`, html.EscapeString(c.format))
		if strings.Trim(c.format, "0123456789") == "" {
			styles = `<cellXfs><xf/><xf numFmtId="` + c.format + `"/></cellXfs>`
		}
		book := parts{"xl/styles.xml": "<styleSheet>" + styles + "</styleSheet>", sheetPart: sheetOf("", "x", `<c+s="1"><v>`+c.stored+"</v></c>")}
		if got, err := tabletest.Describe(t.Context(), tabletest.AsLevels(pack(t, book))); got != fmt.Sprintf("x: %q", c.want) {
			t.Errorf("%s as %s: %s (%v)", c.stored, c.format, got, err)
		}
		if c.format == "17" {
			book["xl/workbook.xml"] = index(`<workbookPr date1904="true"/>`)
			if got, err := tabletest.Describe(t.Context(), pack(t, book)); got != `x: "2025-01-02"` {
				t.Errorf("from 1904: %s (%v)", got, err)
			}
		}
	}
}

func TestRefusalsNameTheRow(t *testing.T) {
	many := slices.Repeat([]string{"a 1"}, 300)
	for want, book := range map[string]parts{
		`row 3: column "x" has a formula that was never`: {sheetPart: sheetOf("", "g x", "a 1", "b <c><f>B2</f><v/></c>")},
		`row 2: column "x" has a formula that was never`: {"xl/workbook.xml": index(`<calcPr fullCalcOnLoad="1"/>`), sheetPart: sheetOf("", "x y", "<c><f>7</f><v>0</v></c> <c><f>7</f><v>7</v></c>")},
		`row 5: column "x" holds numbers`:                {sheetPart: sheetOf("", "g x", "a&#10;b&#10;c 1", "a 2", "a 3", "b oops")},
		`row 302 has "note" to the right`:                {sheetPart: sheetOf("", slices.Concat([]string{"g x"}, many, []string{"a 1 _ note"})...)},
		`row 5 looks like a row of totals`:               {sheetPart: sheetOf("", "g x", "a 1.5", "a 2.25", "b 8", "Total 11.75")},
		"row 2 is out of order":                          {sheetPart: sheetOf("", "g x", `<c+r="B2"><v>1</v></c> <c+r="A2"><v>1</v></c>`)},
		"row 2 refers to a text":                         {sheetPart: sheetOf("", "g", `<c+t="s"><v>0</v></c>`)},
	} {
		if _, err := tabletest.Describe(t.Context(), pack(t, book)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v lacks %q", err, want)
		}
	}
}

func TestXMLThatIsCutShortIsRefused(t *testing.T) {
	whole := parts{sheetPart: sheetOf("", `<c+t="s"><v>0</v></c>`, "1", "2"), "xl/strings.xml": "<sst><si><t>x</t></si></sst>"}
	for name, content := range whole {
		for size := range len(content) {
			cut := maps.Clone(whole)
			cut[name] = content[:size]
			if _, err := tabletest.Describe(t.Context(), pack(t, cut)); err == nil || !strings.Contains(err.Error(), "cut short") {
				t.Fatalf("%s: error %v", cut[name], err)
			}
		}
	}
}

func TestALongSheetThatIsCutShortGivesNoRows(t *testing.T) {
	whole := sheetOf("", slices.Concat([]string{"x"}, slices.Repeat([]string{"1"}, 100_000))...)
	for _, cut := range []int{1, 14, 30, len(whole) / 2} {
		if _, err := pack(t, parts{sheetPart: whole[:len(whole)-cut]}).Open(t.Context()); err == nil || !strings.Contains(err.Error(), "cut short") {
			t.Errorf("less %d bytes: error %v", cut, err)
		}
	}
}

func TestTextsThatWouldNotFitInMemoryAreRefused(t *testing.T) {
	file := pack(t, parts{sheetPart: sheetOf("", "x", "1"), "xl/strings.xml": "<sst>" + strings.Repeat("<si><t>text</t></si>", 100_000) + "</sst>"})
	if _, err := file.OpenWithin(t.Context(), 1e6); err == nil || !strings.Contains(err.Error(), "Config.Memory") {
		t.Errorf("error %v", err)
	}
}

func TestAFlippedBitGivesNoOtherRows(t *testing.T) {
	file := xlsx.File{Path: writeBook(t.TempDir(), "data")}
	want, _ := tabletest.Describe(t.Context(), file)
	whole, _ := os.ReadFile(file.Path)
	rng, refused := rand.New(rand.NewPCG(1, 1)), 0
	for at := 0; at < len(whole); at += 1 + rng.IntN(5) {
		damaged := slices.Clone(whole)
		damaged[at] ^= 1 << rng.IntN(8)
		if err := os.WriteFile(file.Path, damaged, 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := tabletest.Describe(t.Context(), file); err == nil && got != want || err != nil && !strings.Contains(err.Error(), "book.xlsx") {
			t.Fatalf("byte %d: %s (%v)", at, got, err)
		} else if err != nil {
			refused++
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

// The sheet and its strings are each longer than the scanner's buffer, and so is one text.
func TestALongSheetMatchesWhatExcelizeWrote(t *testing.T) {
	rng, book := rand.New(rand.NewPCG(1, 1)), excelize.NewFile()
	want := table.Columns{{Name: "x"}, {Name: "note"}}
	err := book.SetSheetRow("Sheet1", "B1", &[]any{"x", "note"})
	for i := range 10_000 {
		x, note := float64(rng.IntN(1e9))/1e4, fmt.Sprint("n", []string{"<&>", `"'`, "a,b", "two\nlines", "é"}[rng.IntN(5)], rng.IntN(5000))
		if i == 5000 {
			note = strings.Repeat("&", 30_000)
		}
		err = errors.Join(err, book.SetSheetRow("Sheet1", fmt.Sprint("B", i+2), &[]any{x, note}))
		want[0].Numbers, want[1].Text = append(want[0].Numbers, x), append(want[1].Text, note)
	}
	file := xlsx.File{Path: filepath.Join(t.TempDir(), "book.xlsx")}
	if err := errors.Join(err, book.SaveAs(file.Path)); err != nil {
		t.Fatal(err)
	}
	got, err := tabletest.Describe(t.Context(), file)
	if same, _ := tabletest.Describe(t.Context(), want); got != same {
		t.Errorf("the sheet and the slices differ (%v)", err)
	}
}

// A fault in the scanner reaches the caller as a recovered runtime error.
func FuzzSheet(f *testing.F) {
	f.Add(sheetOf(`<mergeCells><mergeCell ref="A2:A3"/></mergeCells><!-- c --><?p?>`, "g x", `a <c+r="B2"+s="0"+t="n"><f>1</f><v><![CDATA[1]]></v></c>`, "_ 2"))
	f.Fuzz(func(t *testing.T, sheet string) {
		if _, err := tabletest.Describe(t.Context(), pack(t, parts{sheetPart: sheet})); err != nil && strings.Contains(err.Error(), "runtime error") {
			t.Fatal(err)
		}
	})
}
