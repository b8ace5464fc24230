package train_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/cli"
	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// TestAsCommand is the child of [peakOf]. It reports its own peak, since getrusage would count the parent's too.
func TestAsCommand(t *testing.T) {
	if os.Getenv("GLMX_TEST_AS_COMMAND") == "" {
		t.Skip("it runs only as a child")
	}
	exit := cli.Main(os.Args[slices.Index(os.Args, "--")+1:], nil)
	status, _ := os.ReadFile("/proc/self/status")
	fmt.Fprintf(os.Stderr, "%s", status)
	os.Exit(exit)
}

// peakOf runs the command on two cores, and returns its peak resident bytes and its messages.
func peakOf(t *testing.T, env string, args ...string) (peak float64, messages string, err error) {
	t.Helper()
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), os.Args[0], append([]string{"-test.run=^TestAsCommand$", "--"}, args...)...)
	command.Env, command.Stderr = append(os.Environ(), "GLMX_TEST_AS_COMMAND=1", "GOMAXPROCS=2", env), &stderr
	err = command.Run()
	messages, status, _ := strings.Cut(stderr.String(), "Name:")
	_, kilobytes, _ := strings.Cut(status, "VmHWM:")
	if _, err := fmt.Sscan(kilobytes, &peak); err != nil {
		t.Fatalf("no peak in %q", stderr.String())
	}
	return 1024 * peak, messages, err
}

// levelled writes rows with a class y, a number x, and a level g.
func levelled(t *testing.T, rows, classes, levels int) string {
	t.Helper()
	rng, text, path := rand.New(rand.NewPCG(1, 2)), bytes.NewBufferString("y,x,g\n"), filepath.Join(t.TempDir(), "rows.csv")
	for i, class := range rng.Perm(rows) {
		fmt.Fprintf(text, "c%d,%.3f,customer-%d\n", class%classes, rng.NormFloat64()+float64(class%classes%2), i%levels)
	}
	if err := os.WriteFile(path, text.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestThePeakStaysUnderTheLimit(t *testing.T) {
	long(t)
	const limit = 150e6
	classes := train.Config{Family: family.Multinomial(), Formula: "y ~ x", Lambda: 0.01}
	for name, c := range map[string]struct {
		rows, classes, levels int
		config                train.Config
		flags                 string
	}{
		"many classes":           {6000, 500, 1, classes, "--memory 150MB"},
		"many classes, resident": {1500, 500, 1, classes, "--memory 150MB"},
		"little free memory":     {6000, 500, 1, classes, ""},
		"many levels":            {200_000, 2, 100_000, train.Config{Family: family.Logistic(), Formula: "y ~ x + g", Lambda: 0.01}, "--memory 150MB"},
	} {
		t.Run(name, func(t *testing.T) {
			data, saved, env := levelled(t, c.rows, c.classes, c.levels), filepath.Join(t.TempDir(), "model.json"), "GOMEMLIMIT="
			if c.flags == "" {
				env += "100MiB" // It stands for the free memory, which leaves out the program's own.
			}
			flags := fmt.Sprintf("--family %s --lambda %g --tol 1e-12 --backend go --json %s", c.config.Family.Name(), c.config.Lambda, c.flags)
			peak, messages, err := peakOf(t, env, append([]string{"fit", data, "--formula", c.config.Formula, "-o", saved}, strings.Fields(flags)...)...)
			if err != nil || peak > limit {
				t.Fatalf("a peak of %.0f MB (%v): %s", peak/1e6, err, messages)
			}
			got, err := model.Load(saved)
			if err != nil {
				t.Fatal(err)
			}
			c.config.Tol, c.config.Backend = 1e-12, "go"
			requireClose(t, "coefficients", all(got), all(mustFit(t, table.CSV{Path: data}, c.config)), 1e-4)
		})
	}
}

func TestAModelThatCannotFitIsRefusedBeforeItTakesTheMemory(t *testing.T) {
	long(t)
	levels := levelled(t, 600_000, 2, 600_000)
	for _, c := range []struct{ data, flags, want string }{
		{levels, "--features x --cluster g", `levels read so far of column "g"`},
		{levels, "--categorical g --lambda 0.01", `levels read so far of column "g"`},
		{levelled(t, 4000, 1000, 400), "--family multinomial --lambda 0.01", "1000 classes"},
	} {
		peak, messages, err := peakOf(t, "GOMEMLIMIT=", append([]string{"fit", c.data, "--target", "y", "--memory", "150MB"}, strings.Fields(c.flags)...)...)
		if err == nil || peak > 150e6 || !strings.Contains(messages, c.want) || !strings.Contains(messages, "raise --memory to") {
			t.Errorf("%s: a peak of %.0f MB (%v): %s", c.flags, peak/1e6, err, messages)
		}
	}
}
