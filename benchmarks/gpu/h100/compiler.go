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
	"regexp"
	"strconv"
	"strings"

	"k8s.io/klog/v2"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/plugin"
)

//go:embed compiler
var sources embed.FS

// A compiler runs compiler/compile.c with the CUDA plugin, in a process for each module.
type compiler struct{ folder, plugin, toolkit string }

func buildCompiler(ctx context.Context, scratch string) (c compiler, err error) {
	c.folder = filepath.Join(scratch, "compiler")
	if c.plugin, err = plugin.Find(backend.CUDA); err != nil {
		return c, fmt.Errorf("backend cuda: %w", err)
	}
	if c.toolkit, err = plugin.CUDAToolkit(c.plugin); err != nil {
		return c, err
	}
	module, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/gomlx/go-xla"))
	if err := errors.Join(err, os.CopyFS(scratch, sources)); err != nil {
		return c, err
	}
	build := exec.CommandContext(ctx, "cc", "-I", filepath.Join(module, "pjrt"), "-o", "compile", "compile.c", "-ldl")
	build.Dir = c.folder
	_, err = output(build)
	return c, err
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

// A result is what a graph compiles to.
type result struct {
	scratch float64
	banned  string // An operation that it should not have.
}

// bannedOperation finds a loop, which a GPU runs a step at a time; a scatter, whose bits vary; and a sort, which every pass would repeat.
var bannedOperation = regexp.MustCompile(` (while|scatter|sort)\(|DeviceRadixSort`)

func (c compiler) compile(ctx context.Context, module string) (r result, err error) {
	dump, err := os.MkdirTemp(c.folder, "dump")
	if err != nil {
		return r, err
	}
	defer os.RemoveAll(dump)
	source := filepath.Join(dump, "module.mlir")
	if err := os.WriteFile(source, []byte(module), 0o600); err != nil {
		return r, err
	}
	command := exec.CommandContext(ctx, filepath.Join(c.folder, "compile"), c.plugin, filepath.Join(c.folder, "card.txtpb"), source)
	command.Env = append(os.Environ(), fmt.Sprintf("XLA_FLAGS=--xla_gpu_cuda_data_dir=%s --xla_dump_to=%s %s", c.toolkit, dump, os.Getenv("XLA_FLAGS")))
	scratch, err := output(command)
	if err == nil {
		r.scratch, err = strconv.ParseFloat(scratch, 64)
	}
	if err != nil {
		return r, err
	}
	dumped, _ := filepath.Glob(filepath.Join(dump, "*after_optimizations.txt")) // The pattern is well formed.
	if len(dumped) != 1 {
		return r, fmt.Errorf("XLA dumped %d optimised modules, and not one", len(dumped))
	}
	optimised, err := os.ReadFile(dumped[0])
	r.banned = strings.Trim(string(bannedOperation.Find(optimised)), " (")
	return r, err
}

// A listener hears each module that go-xla compiles, which it tells only to its log.
type listener struct {
	slog.Handler
	last string
}

func listen() (*listener, error) {
	l, flags := &listener{Handler: slog.DiscardHandler}, flag.NewFlagSet("", flag.ContinueOnError)
	klog.InitFlags(flags)
	klog.SetSlogLogger(slog.New(l))
	return l, flags.Set("vmodule", "executable=2")
}

func (*listener) Enabled(context.Context, slog.Level) bool { return true }

func (l *listener) Handle(_ context.Context, record slog.Record) error {
	if module, ok := strings.CutPrefix(record.Message, "StableHLO program:\n"); ok {
		l.last = module
	}
	return nil
}

// moduleOf returns the StableHLO of a program that has not been compiled yet.
func (l *listener) moduleOf(program *backend.Program) (string, error) {
	l.last = ""
	if _, err := program.Wait(); err != nil {
		return "", err
	} else if l.last == "" {
		return "", errors.New("go-xla did not log the module")
	}
	return l.last, nil
}
