package cli

import (
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/plugin"
	"github.com/glmx/glmx/internal/simulate"
)

// standInGPU sets up an environment in which the CPU plugin plays the CUDA one. That runs the code
// for a backend with memory of its own: uploads, thinned samples and Gram matrices on the device.
func standInGPU(t *testing.T, freeMiB string) (dir string) {
	t.Helper()
	library, err := plugin.Find(backend.CPU)
	if err != nil || !backend.HaveXLA || runtime.GOOS != "linux" {
		t.Skip("it needs the CPU plugin, on Linux")
	}
	dir = t.TempDir()
	for _, name := range []string{"bin/nvidia-smi", "bin/ptxas", "nvvm/libdevice/libdevice.10.bc", "lib/libcudart.so", "lib/libcublas.so", "lib/libcudnn.so"} {
		path := filepath.Join(dir, name)
		if os.MkdirAll(filepath.Dir(path), 0o700) != nil || os.WriteFile(path, []byte("#!/bin/sh\necho "+freeMiB+"\n"), 0o700) != nil {
			t.Fatal("the set-up failed")
		}
	}
	t.Setenv("PATH", filepath.Join(dir, "bin"))
	t.Setenv("CUDA_HOME", dir)
	t.Setenv("GLMX_CUDA_PLUGIN", library)
	return dir
}

func TestADeviceWithItsOwnMemoryGivesTheSameFit(t *testing.T) {
	standInGPU(t, "512")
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

func TestAGPUThatCannotRunSaysWhyInOneLine(t *testing.T) {
	for _, c := range []struct{ freeMiB, remove, want string }{
		{"100", "none", "100 MiB free"},
		{"9000", "bin/nvidia-smi", "driver"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_ = os.Remove(filepath.Join(standInGPU(t, c.freeMiB), c.remove)) // There may be nothing to remove.
			output, err := asProcess(t, "GLMX_GPU_MEMORY=", "fit", rowsFile, "--formula", "event~x", "--backend", "cuda")
			if err == nil || !strings.Contains(output, c.want) || strings.Count(output, "\n") != 1 {
				t.Errorf("%v: %s", err, output)
			}
		})
	}
}
