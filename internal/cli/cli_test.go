package cli

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"image/png"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
)

const rowsFile = "testdata/rows.csv"

// TestMain lets a test run the command as a process of its own.
func TestMain(m *testing.M) {
	if os.Getenv("GLMX_TEST_AS_COMMAND") != "" {
		os.Exit(Main(os.Args[1:], nil))
	}
	os.Exit(m.Run())
}

func asProcess(t *testing.T, env string, args ...string) (output string, err error) {
	t.Helper()
	command := exec.CommandContext(t.Context(), os.Args[0], args...)
	command.Env = append(os.Environ(), "GLMX_TEST_AS_COMMAND=1", env)
	text, err := command.CombinedOutput()
	return string(text), err
}

func file(t *testing.T, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func lines(header string, n int, row func(i int) string) string {
	for i := range n {
		header += "\n" + row(i)
	}
	return header
}

func TestRefusalsNameTheCauseAndTheRemedy(t *testing.T) {
	const small = "x,w,y\n1,1,0\n2,0,1\n3,1,0\n4,1,1\n5,1,0"
	for _, c := range []struct {
		data, args string
		status     int
		says       string
	}{
		{small, "--target y --lambda=-1", 2, "--lambda"},
		{small, "--target y --formula y~x", 2, "one or the other"},
		{small, "--target y --family normal", 2, "gaussian"},
		{small, "--target y --lambda 1 --vcov hc1", 2, "no penalty"},
		{small, "--target y --bogus", 2, "--help"},
		{small, "--target y --family poisson --exposure w", 1, `line 3: the exposure in column "w"`},
		{small, "--formula y~log(w)", 1, `line 3: "log(w)" is -Inf`},
		{small, "--target y --trials w", 1, "line 3"},
		{small, "--target y --family gamma", 1, "above 0"},
		{small, "--target y --classes 0,2", 1, `"2"`},
		{small, "--target y --weights w --weights x", 2, "--weights takes one value"},
		{small, "--target y --lambda 1 --penalty-factor x=1 --penalty-factor x=2", 2, "two values"},
		{small, "--formula y~x --cluster w,w", 1, "twice"},
		{"x,f,y\n1,.2,1\n2,.3,3\n3,.5,2", "--target y --family gaussian --freq f", 1, "--freq counts"},
		{"x,y\n1,.5\n2,1.5\n3,.5", "--target y --family quasi-binomial", 1, `line 3: the response "y" is 1.5`},
		{"x,w,y\n1,2,.5\n2,2,2\n3,2,.5", "--target y --weights w", 1, `line 3: the response "y" is 2`},
		{small + "\n6,1,0.5", "--target y", 1, "3 classes"},
		{"x,y\n1,Yes\n2,yes \n3,no\n4,no", "--target y --family multinomial", 1, `"Yes" and "yes"`},
		{"x,e,y\n1,,0\n2,,1", "--target y", 1, `column "e" lacks 2`},
		{"x,y\n1e200,0\n2,1\n3,0", "--target y", 1, "rescale"},
		{lines("day,y", 90, func(i int) string { return fmt.Sprintf("2024-01-%02d,%d", i/3+1, i%2) }), "--target y", 1, "dates"},
		{lines("x,y", 900, func(i int) string { return []string{"none", fmt.Sprint(i)}[min(1, i/300)] + fmt.Sprint(",", i%2) }), "--target y", 1, `line 2: column "x" holds numbers`},
	} {
		stdout, stderr, status := glmx(t, c.data, append([]string{"fit", "-"}, strings.Fields(c.args)...)...)
		if status != c.status || !strings.Contains(stderr, c.says) || stdout != "" || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%s: status %d: %s; want %d and %q", c.args, status, stderr, c.status, c.says)
		}
	}
}

func TestPredictionReadsColumnsAsTheFitDid(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "m.json")
	mustRun(t, "fit", file(t, "a.csv", "code,ok,y\n007,TRUE,1\n7,TRUE,3\n8,TRUE,5\n8,FALSE,15"), "--target", "y", "--family", "gaussian", "--categorical", "code", "-o", saved)
	stdout, stderr, _ := glmx(t, "ok;code\ntrue;7\n;\nTrue;007\nFALSE;8.0\n;\n", "predict", saved, "-")
	want := map[string]any{"mean": []any{3.0, "", 1.0, 15.0}}
	if found := differences("", want, decode(t, stdout), 1e-12); found != nil || strings.Count(stdout, "\n") != 5 {
		t.Error(found, stderr)
	}
}

func TestEvaluationSkipsTheRowsThatTheFitSkipped(t *testing.T) {
	const rows = "g,t,w,y\na,1,1,no\na,1,1,yes\nb,1,1,no\nb,1,1,yes\nc,1,1,maybe\nd,0,0,no\n"
	data, saved := file(t, "a.csv", rows), filepath.Join(t.TempDir(), "m.json")
	mustRun(t, "fit", data, "--target", "y", "--classes", "no,yes", "--exposure", "t", "--weights", "w", "-o", saved)
	if found := differences("", map[string]any{"rows": 4.0, "log_loss": math.Ln2}, decode(t, mustRun(t, "evaluate", saved, data, "--json")), 1e-12); found != nil {
		t.Error(found)
	}
	if _, stderr, status := glmx(t, rows+"c,1,1,no", "evaluate", saved, "-"); status != failed || !strings.Contains(stderr, `line 8: column "g" has the level "c"`) {
		t.Errorf("status %d: %s", status, stderr)
	}
}

func TestWhatTheFitDoesNotDetermineIsAGap(t *testing.T) {
	// The cell q:v is empty, and the level r has only zeros.
	const rows = "a,b,y\np,u,1\np,u,3\np,v,4\nq,u,8\nr,u,0\nr,v,0\n"
	data, saved := file(t, "a.csv", rows), filepath.Join(t.TempDir(), "m.json")
	for _, reference := range []string{"a=p", "a=q"} {
		mustRun(t, "fit", data, "--formula", "y ~ a*b", "--family", "poisson", "--drop-separated", "--reference", reference, "-o", saved)
		stdout, stderr, _ := glmx(t, "a,b\np,u\nq,v\nr,u\nq,new\n", "predict", saved, "-", "--unseen", "reference")
		if found := differences("", map[string]any{"mean": []any{2.0, "", "", 8.0}}, decode(t, stdout), 1e-9); found != nil ||
			!strings.Contains(stderr, "no prediction for 2 rows") || !strings.Contains(stderr, "scored 1 row at") {
			t.Error(found, stderr)
		}
		want := map[string]any{"rows": 4.0, "unscored": 2.0, "mae": 0.5}
		if found := differences("", want, decode(t, mustRun(t, "evaluate", saved, data, "--json")), 1e-9); found != nil {
			t.Error(found)
		}
	}
}

func TestHoldoutIsStratifiedSeededAndUnseen(t *testing.T) {
	fit := func(seed string) map[string]any {
		return decode(t, mustRun(t, "fit", rowsFile, "--formula", "event ~ x + g", "--holdout", "0.25", "--seed", seed, "--json")).(map[string]any)
	}
	first := fit("1")
	want := map[string]any{"rows": map[string]any{"used": 180.0}, "df_residual": 176.0, "holdout": map[string]any{"rows": 60.0}}
	if found := differences("", want, first, 0); found != nil || first["deviance"] != fit("1")["deviance"] || first["deviance"] == fit("2")["deviance"] {
		t.Error("the holdout is wrong: ", found)
	}
	support := func(result map[string]any) any {
		return result["holdout"].(map[string]any)["per_class"].([]any)[0].(map[string]any)["support"]
	}
	if support(first) != support(fit("2")) {
		t.Error("the classes' shares depend on the seed")
	}
}

func TestOutputsAreNeverDamaged(t *testing.T) {
	data, kept := file(t, "a.csv", "x,y\n1,0\n2,1\n3,0\n4,1"), file(t, "m.json", "precious")
	alias := filepath.Join(t.TempDir(), "alias.csv")
	if err := os.Symlink(data, alias); err != nil {
		t.Fatal(err)
	}
	if _, stderr, status := glmx(t, "", "fit", data, "--target", "y", "-o", alias); status != wrongCall || !strings.Contains(stderr, "overwrite") {
		t.Errorf("status %d: %s", status, stderr)
	}
	long := lines("x,g", 1, func(int) string { return strings.Repeat("1,a\n", 500_000) + "oops,a" })
	for _, args := range [][]string{{"fit", data, "--target", "z", "-o", kept}, {"predict", "../../model/testdata/v1-logistic.json", "-", "-o", kept}} {
		_, _, status := glmx(t, long, args...)
		text, _ := os.ReadFile(kept)
		if entries, _ := os.ReadDir(filepath.Dir(kept)); status != failed || string(text) != "precious" || len(entries) != 1 {
			t.Errorf("%s: status %d, %d files, and the output holds %.20q", args[0], status, len(entries), text)
		}
	}
	if _, err := os.Stat("/dev/full"); err == nil {
		if stdout, stderr, status := glmx(t, "", "fit", data, "--target", "y", "-o", "/dev/full"); status != failed || !strings.Contains(stderr, "no space") || stdout == "" {
			t.Errorf("a full disk: status %d: %s", status, stderr)
		}
	}
}

func TestAPartOfTheInputFolderIsNotOverwritten(t *testing.T) {
	const rows = "x,y\n1,0\n2,1\n3,0\n4,1"
	part := file(t, "part-0.csv", rows)
	_, stderr, status := glmx(t, "", "fit", filepath.Dir(part), "--target", "y", "--residuals", part)
	if text, _ := os.ReadFile(part); status != wrongCall || !strings.Contains(stderr, "overwrite") || string(text) != rows {
		t.Errorf("status %d, and the part holds %.20q: %s", status, text, stderr)
	}
	for range 2 { // A model is no part, also once it exists.
		mustRun(t, "fit", filepath.Dir(part), "--target", "y", "-o", filepath.Join(filepath.Dir(part), "model.json"))
	}
}

func TestRowsThatDoNotFitStreamOrAreRefused(t *testing.T) {
	data := file(t, "a.csv", "x,y\n"+strings.Repeat("1,0\n2,1\n2,0\n1,1\n2,1\n", 400_000))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(100 << 20))
	if _, stderr, status := glmx(t, "", "cv", data, "--target", "y"); status != failed || !strings.Contains(stderr, "needs all the rows in memory") {
		t.Errorf("cv: status %d: %s", status, stderr)
	}
	if stdout, stderr, status := glmx(t, "", "fit", data, "--target", "y"); status != 0 || !strings.Contains(stdout, " 0.6931") { // The odds double.
		t.Errorf("fit: status %d: %s%s", status, stderr, stdout)
	}
}

func TestABrokenPluginLeavesAWorkingProgram(t *testing.T) {
	self, _ := os.ReadFile(os.Args[0])
	large := file(t, "a.csv", lines("x,y", 1, func(int) string { return strings.Repeat("1,0\n2,1\n2,0\n1,1\n", 500_000) }))
	for _, broken := range []string{file(t, "cut.so", string(self[:len(self)/8])), os.Args[0]} {
		env := "GLMX_CPU_PLUGIN=" + broken
		if output, err := asProcess(t, env, "fit", rowsFile, "--formula", "event~x", "--backend", "cpu"); err == nil || strings.Count(output, "\n") != 1 {
			t.Errorf("a named backend: %v: %s", err, output)
		}
		if output, err := asProcess(t, env, "fit", large, "--target", "y", "--solver", "lbfgs"); err != nil || !strings.Contains(output, "XLA would") || !strings.Contains(output, "Backend: go") {
			t.Errorf("auto: %v: %s", err, output)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	const name = "</text><script>alert(1)\x1b[2J"
	data := file(t, "a.csv", name+",y\n1,-1\n2,-1\n3,=cmd()\n4,-1\n5,=cmd()")
	out := func(name string) string { return filepath.Join(filepath.Dir(data), name) }
	outputs := mustRun(t, "fit", data, "--target", "y", "-o", out("m.json"))
	if predictions := mustRun(t, "predict", out("m.json"), data, "--threshold", "0.4"); !strings.Contains(predictions, ",'=cmd()\n") || !strings.Contains(predictions, ",-1\n") {
		t.Errorf("the classes are written as %s", predictions)
	}
	mustRun(t, "plot", out("m.json"), data, "-o", out("p.svg"))
	mustRun(t, "report", out("m.json"), data, "-o", out("r.html"))
	svg, _ := os.ReadFile(out("p.svg"))
	page, _ := os.ReadFile(out("r.html"))
	if strings.Contains(outputs, "\x1b") || bytes.Contains(svg, []byte("<script")) || bytes.Contains(page, []byte("<script")) || !bytes.Contains(page, []byte("&lt;script")) {
		t.Error("a name was written as markup")
	}
	var err error
	for decoder := xml.NewDecoder(bytes.NewReader(svg)); err == nil; {
		_, err = decoder.Token()
	}
	if !errors.Is(err, io.EOF) {
		t.Error("the SVG is not well formed: ", err)
	}
}

func TestEveryKindOfPlotIsDrawn(t *testing.T) {
	dir := t.TempDir()
	saved, picture := filepath.Join(dir, "m.json"), filepath.Join(dir, "p.png")
	const common = "auto|fit --columns x|effect --columns g|calibration|coefficients|path|cv|convergence"
	for fit, kinds := range map[string]string{
		"event":                      common + "|boundary --columns x,z|roc|precision-recall|residuals",
		"class --family multinomial": common + "|boundary --columns x,z|roc|precision-recall",
		"count --family poisson":     common + "|residuals",
	} {
		mustRun(t, strings.Fields("fit "+rowsFile+" --features x,z,g -o "+saved+" --target "+fit)...)
		seen := map[string]string{}
		for kind := range strings.SplitSeq(kinds, "|") {
			mustRun(t, append([]string{"plot", saved, rowsFile, "-o", picture, "--kind"}, strings.Fields(kind)...)...)
			data, _ := os.ReadFile(picture)
			if _, err := png.Decode(bytes.NewReader(data)); err != nil || seen[string(data)] != "" && kind != "coefficients" {
				t.Errorf("%s, %s: %v; the same as %q", fit, kind, err, seen[string(data)])
			}
			seen[string(data)] = kind
		}
	}
}

func TestBashCompletes(t *testing.T) {
	script := mustRun(t, "completion", "bash") + `COMP_WORDS=(glmx fit --tar); COMP_CWORD=2; _glmx; echo "${COMPREPLY[@]}"`
	if out, err := exec.CommandContext(t.Context(), "bash", "-c", script).CombinedOutput(); string(out) != "--target\n" {
		t.Errorf("%s (%v)", out, err)
	}
}
