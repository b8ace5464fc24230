// Package cli is the command line: flags, printing and exit status, with a file for each group of commands.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/alecthomas/kong"
	"k8s.io/klog/v2"

	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

const description = `Logistic regression and other generalized linear models, on a CPU or a GPU.

Examples:

	glmx fit data.csv --target sold -o model.json
	glmx fit claims.csv --formula 'n ~ age + region' --family poisson --exposure years
	glmx predict model.json new.csv
	glmx cv data.parquet --target sold -o best.json`

type commands struct {
	Fit        fitCommand        `cmd:"" help:"Fit one model and print its summary."`
	Predict    predictCommand    `cmd:"" help:"Write a row of predictions for each row of a table."`
	Evaluate   evaluateCommand   `cmd:"" help:"Score a model on labelled rows."`
	Summary    summaryCommand    `cmd:"" help:"Print a saved model's summary again."`
	Compare    compareCommand    `cmd:"" help:"Test whether the larger of two nested models fits better."`
	Test       testCommand       `cmd:"" help:"Test linear hypotheses about the coefficients (Wald)."`
	Margins    marginsCommand    `cmd:"" help:"Print average marginal effects."`
	Path       pathCommand       `cmd:"" help:"Fit a path of penalties."`
	CV         cvCommand         `cmd:"" name:"cv" help:"Choose a penalty by cross-validation."`
	Plot       plotCommand       `cmd:"" help:"Draw a model and its fit, as PNG or SVG."`
	Report     reportCommand     `cmd:"" help:"Write an HTML page with the summary, the metrics and pictures."`
	Export     exportCommand     `cmd:"" help:"Write a model as ONNX, for other runtimes."`
	Backend    backendCommand    `cmd:"" help:"List the backends, or install one."`
	Completion completionCommand `cmd:"" help:"Print a script for a shell's completion."`

	Version kong.VersionFlag `help:"Print the version."`
}

// Exit statuses.
const (
	failed      = 1
	wrongCall   = 2
	interrupted = 130
)

// A usageError is a wrong call that the parser of flags cannot see.
type usageError string

func (e usageError) Error() string { return string(e) }

// A console is where a command reads and writes.
type console struct {
	in       io.Reader
	out, err io.Writer
	progress *progressLine
	flags    []*kong.Flag // Of the command that runs.

	distribute Distribute
	tunes      bool // The process is the command's own, so it may set the collector.
}

// note writes a line to standard error. An error among its arguments names settings as flags.
func (c *console) note(format string, args ...any) {
	for i, arg := range args {
		if err, ok := arg.(error); ok {
			args[i] = setting.Flatten(err).OnCommandLine
		}
	}
	c.progress.clear()
	fmt.Fprintln(c.err, "glmx: "+layout.Plain(fmt.Sprintf(format, args...)))
}

// A Distribute returns the source that fits a table's files on a cluster.
type Distribute func(files table.Source) table.Source

// Main runs the command that args give, and returns the exit status. Distribute may be nil.
func Main(args []string, distribute Distribute) int {
	klog.SetSlogLogger(slog.New(slog.DiscardHandler)) // GoMLX also logs the errors that it returns.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() {
		stop()
		time.Sleep(700 * time.Millisecond) // A compilation cannot be cancelled.
		os.Exit(interrupted)
	})
	return run(ctx, args, &console{in: os.Stdin, out: os.Stdout, err: os.Stderr, distribute: distribute, tunes: true})
}

// run returns the exit status.
func run(ctx context.Context, args []string, c *console) int {
	if c.progress = newProgressLine(c.err); len(args) == 0 {
		args = []string{"--help"}
	}
	answered := false // By --help or --version.
	parser := kong.Must(new(commands), kong.Name("glmx"), kong.Description(description), kong.Vars{"version": version()},
		kong.Writers(c.out, c.err), kong.Exit(func(int) { answered = true }), kong.WithHyphenPrefixedParameters(true),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.BindTo(ctx, (*context.Context)(nil)), kong.Bind(c))
	call, err := parser.Parse(args)
	if err == nil {
		err = checkRepeats(call)
	}
	if answered {
		return 0
	} else if err != nil {
		c.note("%v; see --help", err)
		return wrongCall
	}
	c.flags = call.Flags()
	err = parallel.Guard(func() error { return call.Run() })
	_, wrongConfig := errors.AsType[*train.ConfigError](err)
	_, wrongUse := errors.AsType[usageError](err)
	switch {
	case err == nil || errors.Is(err, syscall.EPIPE):
		return 0
	case ctx.Err() != nil:
		c.note("interrupted")
		return interrupted
	}
	if c.note("%v", err); wrongConfig || wrongUse {
		return wrongCall
	}
	return failed
}

// checkRepeats refuses a second value for a flag that takes one, which the parser would let replace the first.
func checkRepeats(call *kong.Context) error {
	seen := map[*kong.Flag]bool{}
	for _, step := range call.Path {
		if flag := step.Flag; flag != nil && flag.Target.Kind() != reflect.Slice && !flag.IsCumulative() && !flag.IsBool() {
			if seen[flag] {
				return fmt.Errorf("--%s takes one value, and is given twice", flag.Name)
			}
			seen[flag] = true
		}
	}
	return nil
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return "glmx " + info.Main.Version + ", built with " + info.GoVersion
	}
	return "glmx"
}
