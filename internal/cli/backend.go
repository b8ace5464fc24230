package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/internal/plugin"
	"github.com/glmx/glmx/internal/plugin/install"
	"github.com/glmx/glmx/internal/selftest"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/train"
)

type backendCommand struct {
	List    listCommand    `cmd:"" help:"Show what can run here, and why the rest cannot."`
	Check   checkCommand   `cmd:"" help:"Fit every kind of design on a backend, and compare with the Go backend."`
	Install installCommand `cmd:"" help:"Fetch a pinned, checksummed XLA plugin into your cache folder."`
}

type listCommand struct {
	Print jsonFlag `embed:""`
}

type backendState struct {
	Name      string `json:"name"`
	Available bool   `json:"available"`
	Detail    string `json:"detail"`
	Device    string `json:"device,omitempty"`
}

func (l *listCommand) Run(c *console) error {
	var states []backendState
	for _, kind := range backend.Kinds {
		b, err := proved(kind)
		state := backendState{Name: kind, Available: err == nil, Detail: "built in"}
		if err != nil {
			state.Detail = strings.TrimPrefix(setting.Flatten(err).OnCommandLine, "backend "+kind+" cannot start: ")
		} else if kind != backend.Go {
			state.Detail, _ = plugin.Find(kind) // It has just been found.
			state.Device = describeCard(b)
		}
		states = append(states, state)
	}
	return l.Print.print(c, map[string]any{"backends": states}, func() (text string) {
		for _, s := range states {
			text += fmt.Sprintf("%-5s %-12s %s\n", s.Name, map[bool]string{true: "ready", false: "unavailable"}[s.Available], layout.Plain(strings.TrimPrefix(s.Device+": "+s.Detail, ": ")))
		}
		return text
	})
}

type installCommand struct {
	Kind string `arg:"" enum:"cpu,cuda" help:"cpu or cuda."`
	From string `placeholder:"FILE" help:"Take the wheel from this file, or all of them from this folder, and download nothing."`
}

func (i *installCommand) Run(ctx context.Context, c *console) error {
	release, err := plugin.Pinned(i.Kind)
	if err != nil {
		return err
	}
	dir, err := release.Dir()
	if err != nil {
		return err
	}
	if !backend.HaveXLA {
		c.note("this program was built without cgo, so only another build can use the plugin")
	}
	if install.Intact(release) {
		c.note("the %s plugin is already installed in %s", i.Kind, dir)
		return nil
	}
	c.note("fetching %s, %s in all", words.Count(len(release.Wheels), "wheel"), words.Bytes(float64(release.Size())))
	options := install.Options{
		From:     i.From,
		Progress: byteBar(c.progress, release.Size()),
		Retrying: func(cause error, wait time.Duration) { c.note("%v; trying again in %s", cause, wait) },
	}
	if err := install.Run(ctx, release, options); err != nil {
		return err
	}
	c.note("installed the %s plugin in %s", i.Kind, dir)
	return nil
}

// byteBar returns a function that shows how many of the total are in hand, or nil if there is no terminal.
func byteBar(line *progressLine, total int64) func(bytes int64) {
	if line.terminal == nil {
		return nil
	}
	var (
		bar  *progressbar.ProgressBar
		last int64
	)
	return func(bytes int64) {
		if bar == nil || bytes < last { // A bar cannot go back: its rate turns negative, and a full one stays full.
			line.clear()
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(line.terminal), progressbar.OptionShowBytes(true),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		}
		last, line.shown = bytes, true
		_ = bar.Set64(bytes) // A bar that cannot be drawn is no reason to stop.
	}
}

type checkCommand struct {
	Kind  string   `arg:"" enum:"cpu,cuda" help:"cpu or cuda."`
	Rows  int      `default:"100000" help:"The rows of each simulated table."`
	Print jsonFlag `embed:""`
}

type checkReport struct {
	Backend   string            `json:"backend"`
	Device    string            `json:"device,omitempty"`
	Reference string            `json:"reference"`
	Cases     []selftest.Result `json:"cases"`
}

func (k *checkCommand) Run(ctx context.Context, c *console) error {
	const fewestRows, mostRows = 2000, 10_000_000
	if k.Rows < fewestRows || k.Rows > mostRows {
		return usageError(fmt.Sprintf("--rows takes from %d to %d", fewestRows, mostRows))
	}
	b, err := proved(k.Kind)
	if err != nil {
		return err
	}
	report := checkReport{Backend: b.Name(), Device: describeCard(b), Reference: backend.Go}
	report.Cases, err = selftest.Run(ctx, k.Kind, report.Reference, k.Rows, func(done, all int) {
		c.progress.update(train.Progress{Stage: "checking", Done: done, Total: all})
	})
	if err != nil {
		return err
	}
	failures := slices.DeleteFunc(slices.Clone(report.Cases), func(r selftest.Result) bool { return r.Failure == "" })
	if err := k.Print.print(c, report, report.String); err != nil || len(failures) == 0 {
		return err
	}
	return fmt.Errorf("backend %s fails %s, so use another; the first is %s: %s",
		k.Kind, words.Count(len(failures), "check"), failures[0].Name, failures[0].Failure)
}

func (r checkReport) String() string {
	t := layout.Table{Header: []string{"design", "result", "difference", "first fit, s", "again, s", r.Reference + ", s"}}
	for _, c := range r.Cases {
		verdict := map[bool]string{true: "ok", false: "FAILED"}[c.Failure == ""]
		t.Add(c.Name, verdict, fmt.Sprintf("%.0e", c.Difference), fmt.Sprintf("%.3f", c.First), fmt.Sprintf("%.3f", c.Again), fmt.Sprintf("%.3f", c.Reference))
	}
	return layout.Plain(strings.TrimSpace("Backend: "+r.Backend+" "+r.Device)) + "\n\n" + t.String()
}

// proved returns a backend on which a graph has compiled and run.
func proved(kind string) (*backend.Backend, error) {
	b, err := backend.Open(kind)
	if err != nil {
		return nil, err
	}
	return b, b.Prove()
}

// describeCard is empty for a backend that has no GPU.
func describeCard(b *backend.Backend) string {
	if card := b.Card(); card.Memory > 0 {
		return fmt.Sprintf("%s, with %s free", card.Name, words.Bytes(float64(card.Memory)))
	}
	return ""
}
