package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// A Reply is what some shards gave in one pass. Gob can encode it.
type Reply struct {
	Shards  []int          // Ascending.
	Failure *setting.Error // Of the first shard that has a fault, which is
	Failed  int            // this one.

	Header  *table.Header // For a cluster's own use.
	Rows    int
	Backend string
	Survey  *survey
	Sample  *sample
	Stats   []design.Stats
	Answers []reduce.Answer
}

// Add returns the reply for the shards of both. It reuses their memory.
func (r *Reply) Add(more *Reply) *Reply {
	if len(r.Shards) == 0 {
		return more
	} else if len(more.Shards) == 0 {
		return r
	} else if more.Shards[0] < r.Shards[0] {
		return more.Add(r)
	}
	r.Shards, r.Rows = slices.Sorted(slices.Values(append(r.Shards, more.Shards...))), r.Rows+more.Rows
	if more.Failure != nil && (r.Failure == nil || more.Failed < r.Failed) {
		r.Failure, r.Failed = more.Failure, more.Failed
	}
	if r.Failure != nil {
		return &Reply{Shards: r.Shards, Failure: r.Failure, Failed: r.Failed}
	}
	if r.Survey != nil {
		r.Survey.add(more.Survey)
	}
	if r.Sample != nil {
		r.Sample.add(more.Sample)
	}
	if r.Stats == nil {
		r.Stats, more.Stats = more.Stats, nil
	}
	for j, stats := range more.Stats {
		r.Stats[j].Add(stats)
	}
	r.Backend, r.Answers = cmp.Or(r.Backend, more.Backend), reduce.Merge(r.Answers, more.Answers)
	return r
}

// Serve reads a shard and answers a request from [Cluster.Run]. Any fault is in the reply.
func Serve(ctx context.Context, encoded []byte, shard int, part table.Part) *Reply {
	reply := &Reply{Shards: []int{shard}}
	if err := parallel.Guard(func() error { return reply.serve(ctx, encoded, part) }); err != nil {
		return &Reply{Shards: reply.Shards, Failure: setting.Flatten(err), Failed: shard}
	}
	return reply
}

func (r *Reply) serve(ctx context.Context, encoded []byte, part table.Part) error {
	var (
		q request
		p plan
	)
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&q); err != nil {
		return err
	} else if err := json.Unmarshal(q.Plan, &p); err != nil {
		return err
	}
	l, err := r.scan(ctx, p, part)
	if l != nil {
		defer l.free()
	}
	if err != nil {
		return err
	}
	if r.Rows, r.Backend = l.First+l.Rows, l.backend.Name(); p.Inquiry != nil {
		if r.Survey, err = l.survey(ctx, *p.Inquiry); p.SampleRows > 0 {
			r.Sample = l.sampler.sample
		}
		return err
	} else if r.Rows == 0 {
		return nil
	}
	resident, stream, err := l.finish(ctx, new(Data), p.Settled)
	if err != nil {
		return err
	}
	defer freeAll(resident)
	defer stream.free()
	var x *design.Layout
	if resident != nil {
		x, resident.First = &resident.X.Layout, l.sampler.origin
		r.Answers, err = reduce.Over(ctx, q.Batch, 1, 1, func(_, _ int, use func(*tally.Resident) error) error { return use(resident) })
	} else {
		x = &stream.x.Layout
		r.Answers, err = stream.Ask(ctx, q.Batch...)
	}
	if p.Measure {
		r.Stats = x.Stats()
	}
	return err
}

func (r *Reply) scan(ctx context.Context, p plan, part table.Part) (*loader, error) {
	f, err := family.Named(p.Family, p.Parameters)
	if err != nil {
		return nil, err
	}
	sampler := newSampler(p.SampleRows, p.Header.Rows)
	reader, err := part.Within(p.Header).Open(ctx)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	p.Spec.Likelihood, p.Spec.Work.Passes, p.Spec.Work.Streams = f.Likelihood(), 2, true
	l, err := newLoader(reader.Header(), p.Spec, new(objective.Meter))
	if err != nil {
		return nil, err
	}
	if l.sampler, sampler.origin = sampler, r.Shards[0]<<40; p.Settled != nil {
		l.shifts = append([]float64{}, p.Settled.Shifts...)
	}
	return l, l.scan(ctx, reader)
}
