package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/internal/plugin"
	"github.com/glmx/glmx/internal/plugin/install"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/words"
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
