package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/layout"
	"github.com/glmx/glmx/internal/selftest"
	"github.com/glmx/glmx/internal/words"
	"github.com/glmx/glmx/train"
)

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
	var failures []error
	for _, r := range report.Cases {
		if r.Failure != "" {
			failures = append(failures, fmt.Errorf("%s: %s", r.Name, r.Failure))
		}
	}
	if err := k.Print.print(c, report, report.String); err != nil || failures == nil {
		return err
	}
	return fmt.Errorf("backend %s fails %s, so use another; the first is %w", k.Kind, words.Count(len(failures), "check"), failures[0])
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
