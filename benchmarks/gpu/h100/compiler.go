package main

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"

	"k8s.io/klog/v2"

	"github.com/glmx/glmx/benchmarks"
)

//go:embed compiler
var sources embed.FS

// A compiler runs compiler/compile.c with the CUDA plugin, in a process for each module.
type compiler struct{ folder, plugin, toolkit string }

func (c compiler) build(ctx context.Context) error {
	module, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/gomlx/go-xla"))
	if err := errors.Join(err, os.CopyFS(c.folder, sources)); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "cc", "-I", filepath.Join(module, "pjrt"), "-o", "compile", "compiler/compile.c", "-ldl")
	build.Dir = c.folder
	_, err = output(build)
	return err
}

func output(command *exec.Cmd) (string, error) {
	var complaint bytes.Buffer
	command.Stderr = &complaint
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %.600s", filepath.Base(command.Path), err, complaint.String())
	}
	return strings.TrimSpace(string(text)), nil
}

// compile returns a module's optimised form, and the bytes of scratch memory that it takes.
func (c compiler) compile(ctx context.Context, module string) (optimised []byte, scratch float64, err error) {
	dump, err := os.MkdirTemp(c.folder, "dump")
	if err != nil {
		return nil, 0, err
	}
	defer os.RemoveAll(dump)
	source := filepath.Join(dump, "module.mlir")
	if err := os.WriteFile(source, []byte(module), 0o600); err != nil {
		return nil, 0, err
	}
	command := exec.CommandContext(ctx, filepath.Join(c.folder, "compile"), c.plugin, filepath.Join(c.folder, "compiler/card.txtpb"), source)
	command.Env = append(os.Environ(), fmt.Sprintf("XLA_FLAGS=--xla_gpu_cuda_data_dir=%s --xla_dump_to=%s %s", c.toolkit, dump, os.Getenv("XLA_FLAGS")))
	printed, err := output(command)
	if err != nil {
		return nil, 0, err
	}
	dumped, _ := filepath.Glob(filepath.Join(dump, "*after_optimizations.txt")) // The pattern is well formed.
	if len(dumped) != 1 {
		return nil, 0, fmt.Errorf("XLA dumped %d optimised modules, and not one", len(dumped))
	}
	optimised, readErr := os.ReadFile(dumped[0])
	scratch, err = strconv.ParseFloat(printed, 64)
	return optimised, scratch, errors.Join(err, readErr)
}

// A listener hears each module that go-xla compiles, which it tells only to its log.
type listener struct {
	slog.Handler
	last string // In StableHLO.
}

func listen() *listener {
	l, flags := &listener{Handler: slog.DiscardHandler}, flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(flags)
	klog.SetSlogLogger(slog.New(l))
	benchmarks.Check(flags.Set("vmodule", "executable=2"))
	return l
}

func (*listener) Enabled(context.Context, slog.Level) bool { return true }

func (l *listener) Handle(_ context.Context, record slog.Record) error {
	if module, ok := strings.CutPrefix(record.Message, "StableHLO program:\n"); ok {
		l.last = module
	}
	return nil
}
