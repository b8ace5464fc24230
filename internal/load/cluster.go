package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/glmx/glmx/internal/cost"
	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/memory"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// A Cluster is a [table.Reader] whose rows are in shards that other machines read.
type Cluster interface {
	// Run has [Serve] answer the request on every shard once, and returns the sum of the replies.
	// Requests with the same key are the same.
	Run(ctx context.Context, key [sha256.Size]byte, request []byte) (*Reply, error)
}

// A request is what a worker needs for one pass. It asks for a survey, or else has questions.
type request struct {
	Plan  []byte // In JSON, which unlike gob writes equal values alike.
	Batch []tally.Question
}

type plan struct {
	Header     table.Header
	Spec       Spec
	Family     string
	Parameters family.Parameters

	Inquiry    *inquiry
	SampleRows int // If one is wanted.
	Settled    *settled
	Measure    bool
}

// remote implements [tally.Far] on a cluster.
type remote struct {
	cluster Cluster
	plan    plan
	x       design.Layout
	rows    int
	numbers int // That are read of each.
	backend string
	meter   *objective.Meter
}

func (r *remote) run(ctx context.Context, p plan, batch []tally.Question) (*Reply, error) {
	text, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(request{text, batch}); err != nil {
		return nil, err
	}
	reply, err := r.cluster.Run(ctx, sha256.Sum256(fmt.Appendf(text, "%#v", batch)), encoded.Bytes())
	switch {
	case err != nil:
		return nil, err
	case reply.Failure != nil:
		return nil, reply.Failure
	case r.rows > 0 && reply.Rows != r.rows:
		return nil, fmt.Errorf("%s %w", p.Header.Name, watch.ErrChanged)
	}
	r.meter.Passes.Add(1)
	r.rows, r.backend = reply.Rows, reply.Backend
	return reply, nil
}

// Ask also learns, the first time, the size of each column.
func (r *remote) Ask(ctx context.Context, batch ...tally.Question) ([]reduce.Answer, error) {
	reply, err := r.run(ctx, r.plan, batch)
	if err != nil {
		return nil, err
	}
	if r.plan.Measure {
		r.x.SetStats(reply.Rows, reply.Stats)
		r.plan.Measure = false
	}
	return reply.Answers, nil
}

func (l *loader) readCluster(ctx context.Context, d *Data, cluster Cluster) error {
	f := l.Likelihood
	if !slices.Contains(family.Names(), f.Name) {
		return errors.New("a cluster's workers know only the built-in families; fit a custom one on one machine, which streams")
	} else if l.InMemory != "" {
		return setting.Errorf("%s needs all the rows in memory, so it does not run on a cluster", l.InMemory)
	}
	r := &remote{cluster: cluster, meter: l.meter, numbers: len(l.Query.Columns), plan: plan{
		Header: *l.Header, Spec: l.given, Family: f.Name, Parameters: family.Parameters{Link: f.Link, Power: f.Power, Theta: f.Theta},
	}}
	var drawn *sample
	how, err := l.settle(ctx, d, func(ctx context.Context, q inquiry) (*survey, error) {
		p := r.plan
		if p.Inquiry = &q; drawn == nil {
			p.SampleRows = l.sampleRows(32e6)
		}
		reply, err := r.run(ctx, p, nil)
		if err != nil {
			return nil, err
		} else if drawn == nil {
			drawn, d.ReadAt = reply.Sample, time.Now()
		}
		return reply.Survey, nil
	})
	if err != nil {
		return err
	}
	sample, err := l.loadSample(ctx, drawn, how, 0) // It chooses the shifts for all.
	if err != nil {                                 // A worker can say where the fault is.
		how.Shifts, r.plan.Settled = make([]float64, l.places), how
		_, located := r.run(ctx, r.plan, nil)
		return cmp.Or(located, err)
	} else if sample == nil {
		return fmt.Errorf("%s gave no sample, since its files differ too much in their rows for each byte; write them alike", l.Header.Name)
	}
	sample.X.Memory = memory.Limit{}
	d.sample = sample
	r.x, r.plan.Settled, r.plan.Measure = sample.X.Layout, how, true
	d.Rows, err = tally.OutOfCore(ctx, r, cost.FromSource(float64(r.numbers)), &r.x, l.fitted(), sample, l.meter)
	d.Backend = r.backend
	return err
}
