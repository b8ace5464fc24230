package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/glmx/glmx/internal/words"
)

// leastGPUMemory holds a few streaming blocks and their intermediate results.
const leastGPUMemory = 512 << 20

// freeGPUMemory asks NVIDIA's driver how many bytes the first visible GPU has free.
// GLMX_GPU_MEMORY, in MiB, lowers the answer.
func freeGPUMemory() (int64, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	first, _, _ := strings.Cut(os.Getenv("CUDA_VISIBLE_DEVICES"), ",")
	out, err := exec.CommandContext(ctx, "nvidia-smi", "--id="+cmp.Or(first, "0"),
		"--query-gpu=memory.free", "--format=csv,noheader,nounits").Output()
	if err != nil {
		return 0, errors.New("no NVIDIA GPU answers (nvidia-smi is missing or fails); install NVIDIA's driver, version 580 or later")
	}
	mebibytes, err := strconv.ParseInt(strings.TrimSpace(string(out)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("nvidia-smi gives the GPU's free memory as %s, which is not a number", words.Quote(string(out)))
	}
	if text := os.Getenv("GLMX_GPU_MEMORY"); text != "" {
		limit, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return 0, fmt.Errorf("GLMX_GPU_MEMORY is %s: give a whole number of MiB", words.Quote(text))
		}
		mebibytes = min(mebibytes, limit)
	}
	if free := mebibytes << 20; free >= leastGPUMemory {
		return free, nil
	}
	return 0, fmt.Errorf("the GPU has %d MiB free and a fit needs %d; free some memory or use --backend cpu", mebibytes, leastGPUMemory>>20)
}

// explain shortens an error from a backend to one line, with a remedy where one is known.
func (b *Backend) explain(err error) error {
	if err == nil {
		return nil
	}
	if text := err.Error(); b.Remote() && (strings.Contains(text, "RESOURCE_EXHAUSTED") || strings.Contains(text, "ut of memory")) {
		return errors.New("the GPU ran out of memory; set GLMX_GPU_MEMORY to fewer MiB so that more data streams, or use --backend cpu")
	}
	return fmt.Errorf("backend %s: %s", b.Name(), firstLine(err))
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	if len(line) > 400 {
		line = strings.ToValidUTF8(line[:400], "") + "…"
	}
	return line
}
