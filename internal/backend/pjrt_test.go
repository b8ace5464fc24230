//go:build cgo

package backend

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gomlx/go-xla/compute/xla"
)

func TestThePluginNamesItsDevice(t *testing.T) {
	b, err := Open(CPU)
	if err != nil {
		t.Skip(err)
	}
	engine, err := b.Engine()
	if err != nil {
		t.Fatal(err)
	}
	if name, memory := askPlugin(engine.(*xla.Backend)); name != "cpu" || memory != 0 { // A CPU's allocator has no limit.
		t.Errorf("the device is %q, with %d bytes", name, memory)
	}
}

// No plugin here reports its memory, so a table that is built from PJRT's own header does.
func TestOurViewOfPJRTMatchesItsHeader(t *testing.T) {
	module, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/gomlx/go-xla").Output()
	source, readErr := os.ReadFile("pjrt.go")
	if err != nil || readErr != nil {
		t.Fatal(err, readErr)
	}
	_, ours, _ := strings.Cut(string(source), "/*")
	ours, _, _ = strings.Cut(ours, "*/")
	program := filepath.Join(t.TempDir(), "check")
	build := exec.CommandContext(t.Context(), "cc", "-I", filepath.Join(strings.TrimSpace(string(module)), "pjrt"), "-x", "c", "-o", program, "-")
	build.Stdin = strings.NewReader(ours + `
		#include "pjrt_c_api.h"
		static PJRT_Error *stats(PJRT_Device_MemoryStats_Args *a) {
			a->bytes_limit = *(int *)a->device;
			a->bytes_limit_is_set = a->struct_size >= PJRT_Device_MemoryStats_Args_STRUCT_SIZE;
			return NULL;
		}
		int main(void) {
			PJRT_Api api = {.PJRT_Device_MemoryStats = stats};
			int device = 12345;
			return memory_limit((pjrt_api *)&api, &device) != device;
		}`)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatal(err, string(output))
	}
	if err := exec.CommandContext(t.Context(), program).Run(); err != nil {
		t.Errorf("the limit on memory is misread: %v", err)
	}
}
