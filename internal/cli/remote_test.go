package cli

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/backend/backendtest"
	"github.com/glmx/glmx/internal/plugin"
	"github.com/glmx/glmx/internal/simulate"
)

// standInGPU sets up an environment in which the CPU plugin plays the CUDA one. That runs the code
// for a backend with memory of its own: uploads, thinned samples and Gram matrices on the device.
func standInGPU(t *testing.T) {
	t.Helper()
	library, err := plugin.Find(backend.CPU)
	if err != nil || !backend.HaveXLA || runtime.GOOS != "linux" {
		t.Skip("it needs the CPU plugin, on Linux")
	}
	dir := t.TempDir()
	for _, name := range []string{"bin/ptxas", "nvvm/libdevice/libdevice.10.bc", "lib/libcudart.so", "lib/libcublas.so", "lib/libcudnn.so"} {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, nil, 0o700) != nil {
			t.Fatal("the set-up failed")
		}
	}
	t.Setenv("CUDA_HOME", dir)
	t.Setenv("GLMX_CUDA_PLUGIN", library)
}

func TestADeviceWithItsOwnMemoryGivesTheSameFit(t *testing.T) {
	standInGPU(t)
	rows, text := simulate.Spec{Rows: 150_000, Columns: 6, Correlation: 0.7}.Slices(), []byte("a,b,c,d,e,f,g,y\n")
	for i, x := range rows.X {
		for _, v := range append(x[:6:6], float64(i%3)) {
			text = append(strconv.AppendFloat(text, v, 'f', 3, 64), ',')
		}
		text = append(strconv.AppendFloat(text, rows.Y[i], 'f', 0, 64), '\n')
	}
	data := file(t, "rows.csv", string(text))
	for _, flags := range []string{"--target y", "--target y --categorical g", "--target g --family multinomial", "--target y --lambda 0.01 --l1-ratio 1 --tol 1e-13",
		"--target y --memory 1MB", "--target y --categorical g --memory 1MB"} {
		args := append([]string{"fit", data, "--json"}, strings.Fields(flags)...)
		want := decode(t, mustRun(t, append(args, "--backend", "go")...)).(map[string]any)
		output, err := asProcess(t, "GLMX_GPU_MEMORY=512", append(args, "--backend", "cuda")...)
		if err != nil {
			t.Fatal(flags, output)
		}
		output = output[strings.IndexByte(output, '{'):] // After any note.
		want = map[string]any{"backend": "xla:cuda", "coefficients": want["coefficients"], "deviance": want["deviance"]}
		for _, c := range want["coefficients"].([]any) {
			delete(c.(map[string]any), "p_value")
		}
		for _, difference := range differences("", want, decode(t, output), 1e-5) {
			t.Error(flags, difference)
		}
	}
}

// withDriver builds a driver whose one card has 80 GB, and returns the setting that loads it.
func withDriver(t *testing.T, defines ...string) string {
	t.Helper()
	dir := t.TempDir()
	build := exec.CommandContext(t.Context(), "cc", append(defines, "-shared", "-fPIC", "-o", filepath.Join(dir, "libcuda.so.1"), "testdata/driver.c")...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	return "LD_LIBRARY_PATH=" + dir
}

func TestTheListSaysWhatTheCardHasFreeOrWhyItCannotRun(t *testing.T) {
	standInGPU(t)
	t.Setenv("GOMEMLIMIT", "1200000000")
	for env, want := range map[string]string{
		withDriver(t, "-DFREE=9e9"):                "ready cpu, with 9 GB free",
		withDriver(t, "-DFREE=1e8", "-DUNIFIED=1"): "ready cpu, with 600 MB free",
		withDriver(t, "-DFREE=1e8"):                "unavailable the GPU has 95 MiB free",
		"GLMX_GPU_MEMORY=1000":                     "ready cpu, with 1.05 GB free",
		"GLMX_GPU_MEMORY=1GB":                      "unavailable GLMX_GPU_MEMORY is",
	} {
		output, err := asProcess(t, env, "backend", "list")
		if err != nil || !strings.Contains(strings.Join(strings.Fields(output), " "), "cuda "+want) {
			t.Errorf("%s (%v) lacks %q", output, err, want)
		}
	}
}

func TestANamedGPUThatCannotRunSaysWhyInOneLine(t *testing.T) {
	standInGPU(t)
	output, err := asProcess(t, "GLMX_GPU_MEMORY=100", "fit", rowsFile, "--formula", "event~x", "--backend", "cuda")
	if err == nil || !strings.Contains(output, "100 MiB free") || strings.Count(output, "\n") != 1 {
		t.Errorf("%v: %s", err, output)
	}
}

func TestABackendIsReadyOnlyIfAGraphRunsOnIt(t *testing.T) {
	for _, stage := range []backendtest.Stage{"", backendtest.Compile, backendtest.Run} {
		backendtest.StandIn(t, stage, 1)
		if output := mustRun(t, "backend", "list"); strings.Contains(output, "cuda  ready") != (stage == "") {
			t.Errorf("a fault in %q: %s", stage, output)
		}
	}
}

func TestTheCheckPassesOnADeviceWithItsOwnMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it compiles many graphs")
	}
	standInGPU(t)
	if output, err := asProcess(t, "GLMX_GPU_MEMORY=512", "backend", "check", "cuda", "--rows", "4000"); err != nil || !strings.Contains(output, "sparse rows") {
		t.Errorf("%v: %s", err, output)
	}
}
