package cli

import (
	"cmp"
	"encoding/base64"
	"encoding/csv"
	"encoding/xml"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

const (
	odd      = "\x1b[2J\a\r\x7f\u009b\u202e\u2066\ufffe\uffff."
	oddSpelt = `\x1b[2J\a\r\u007f\u009b\u202e\u2066\ufffe\uffff.`
)

var notText = regexp.MustCompile(`[\x00-\x09\x0b-\x1f\x7f-\x{9f}\x{202e}\x{2066}\x{fffe}\x{ffff}]`)

func mustBeText(t *testing.T, what any, text string) {
	t.Helper()
	if raw := notText.FindString(text); raw != "" || !utf8.ValidString(text) {
		t.Errorf("%q writes %q, or bytes that are not UTF-8", what, raw)
	}
}

// onTerminal runs a command line on a pseudo-terminal, for whose path TTY stands.
func onTerminal(t *testing.T, args ...string) (screen string, status int) {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("there are no pseudo-terminals: ", err)
	}
	defer master.Close()
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err := cmp.Or(err, unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)); err != nil {
		t.Fatal(err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_WRONLY|unix.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	if i := slices.Index(args, "TTY"); i >= 0 {
		args = slices.Replace(slices.Clone(args), i, i+1, terminal.Name())
	}
	shown := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(master) // It ends in an error when the terminal closes.
		shown <- text
	}()
	status = run(t.Context(), args, &console{in: strings.NewReader(""), out: terminal, err: terminal})
	_ = terminal.Close()
	return strings.NewReplacer("\r\n", "\n", "\r\x1b[K", "").Replace(string(<-shown)), status // The second is the progress line's.
}

// oddModels fits a table whose every name, level and class has the odd characters.
func oddModels(t *testing.T) (data, binary, smaller, multinomial string) {
	t.Helper()
	header := strings.ReplaceAll(`"x#","z#","g#","y#","k#"`, "#", odd)
	data = file(t, "odd.csv", lines(header, 120, func(i int) string {
		return strings.ReplaceAll(fmt.Sprintf(`%d,%d,"l%d#","c%d#","c%d#"`, i%13, i*i%17, i%4, i*i*i%7%2, i*i%11%3), "#", odd)
	}))
	fit := func(target string, args ...string) string {
		path := filepath.Join(t.TempDir(), "model.json")
		mustRun(t, append([]string{"fit", data, "--backend", "go", "--target", target + odd, "-o", path}, args...)...)
		return path
	}
	features := "x" + odd + ",z" + odd + ",g" + odd
	return data, fit("y", "--features", features, "--test-terms"), fit("y", "--features", "x"+odd), fit("k", "--features", features, "--family", "multinomial")
}

func TestATerminalGetsOnlyText(t *testing.T) {
	data, binary, smaller, multinomial := oddModels(t)
	fitting := []string{data, "--backend", "go", "--target", "y" + odd}
	check := func(args ...string) string {
		screen, status := onTerminal(t, args...)
		if mustBeText(t, args, screen); status != 0 {
			t.Errorf("%q: status %d: %s", args, status, screen)
		}
		return screen
	}
	for _, args := range [][]string{
		slices.Concat([]string{"fit"}, fitting, []string{"--cluster", "g" + odd, "--holdout", "0.2"}),
		slices.Concat([]string{"fit"}, fitting, []string{"-o", "-"}),
		slices.Concat([]string{"path"}, fitting, []string{"--count", "3"}),
		slices.Concat([]string{"cv"}, fitting, []string{"--count", "3"}),
		{"compare", smaller, binary},
		{"test", binary, "x" + odd + " = 0"},
		{"margins", binary, data},
	} {
		check(args...)
		check(append(args, "--json")...)
	}
	check("export", binary, "-o", "-")
	for _, model := range []string{binary, multinomial} {
		for _, args := range [][]string{{"summary", model}, {"summary", model, "--covariance"}, {"evaluate", model, data}} {
			if screen := check(args...); !strings.Contains(screen, oddSpelt) {
				t.Errorf("%q does not spell out the names: %q", args, screen)
			}
			args = append(args, "--json")
			if !reflect.DeepEqual(decode(t, check(args...)), decode(t, mustRun(t, args...))) {
				t.Errorf("%q means one thing on a terminal, and another in a pipe", args)
			}
		}
		for _, output := range []string{"-", "TTY"} {
			want := strings.ReplaceAll(mustRun(t, "predict", model, data), odd, oddSpelt)
			if screen := check("predict", model, data, "-o", output); screen != want {
				t.Errorf("predict -o %s shows %.200q, want %.200q", output, screen, want)
			}
		}
	}
}

func TestErrorsAreOnlyText(t *testing.T) {
	for _, args := range [][]string{{"summary", "no\x9b" + odd}, {"fit", rowsFile, "--no\x9b" + odd}} {
		screen, _ := onTerminal(t, args...)
		if mustBeText(t, args, screen); !strings.Contains(screen, oddSpelt) {
			t.Errorf("%q says %q", args, screen)
		}
	}
}

func TestAFileOrAPipeGetsTheExactNames(t *testing.T) {
	data, _, smaller, multinomial := oddModels(t)
	path := filepath.Join(t.TempDir(), "scored.csv")
	onTerminal(t, "predict", multinomial, data, "-o", path)
	saved, _ := os.ReadFile(path)
	for _, c := range []struct{ text, want string }{
		{string(saved), "probability[c0" + odd + "]"},
		{mustRun(t, "predict", multinomial, data), "probability[c0" + odd + "]"},
		{mustRun(t, "summary", smaller, "--covariance"), "x" + odd},
	} {
		if header, _ := csv.NewReader(strings.NewReader(c.text)).Read(); !slices.Contains(header, c.want) {
			t.Errorf("the header %q lacks %q", header, c.want)
		}
	}
}

func TestPicturesAndReportsHoldOnlyText(t *testing.T) {
	data, binary, _, multinomial := oddModels(t)
	written := func(name string, args ...string) string {
		path := filepath.Join(t.TempDir(), name)
		mustRun(t, append(args, "-o", path)...)
		text, _ := os.ReadFile(path)
		return string(text)
	}
	mustBeSVG := func(what any, text string) {
		if mustBeText(t, what, strings.ReplaceAll(text, "\t", " ")); xml.Unmarshal([]byte(text), new(struct{})) != nil {
			t.Errorf("%q is not well formed", what)
		}
	}
	for _, c := range [][]string{
		{binary, "residuals"}, {binary, "path"}, {binary, "cv"}, {binary, "convergence"}, {binary, "effect", "--columns", "x" + odd},
		{multinomial, "coefficients"}, {multinomial, "roc"}, {multinomial, "precision-recall"}, {multinomial, "calibration"},
		{multinomial, "fit", "--columns", "x" + odd}, {multinomial, "effect", "--columns", "g" + odd},
		{multinomial, "boundary", "--columns", "x" + odd + ",z" + odd},
	} {
		mustBeSVG(c[1:], written("plot.svg", append([]string{"plot", c[0], data, "--kind"}, c[1:]...)...))
	}
	written("plot.png", "plot", binary, data) // No font has the characters themselves.
	for _, model := range []string{binary, multinomial} {
		page := written("report.html", "report", model, data)
		pictures := regexp.MustCompile(`base64,([^"]*)`).FindAllStringSubmatch(strings.ReplaceAll(page, "&#43;", "+"), -1)
		if mustBeText(t, "report", page); !strings.Contains(page, "x"+oddSpelt+"</td>") || len(pictures) != 4 {
			t.Errorf("the report lacks a name, or has %d pictures and not 4", len(pictures))
		}
		for _, picture := range pictures {
			svg, _ := base64.StdEncoding.DecodeString(picture[1])
			mustBeSVG("a picture in the report", string(svg))
		}
	}
}
