package load

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"slices"

	"github.com/glmx/glmx/internal/design"
	"github.com/glmx/glmx/internal/frame"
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
	r.Backend, r.Answers = cmp.Or(r.Backend, more.Backend), reduce.Merge(r.Answers, more.Answers)
	return r
}

// columnStats are those of each column of X.
type columnStats []design.Stats

func (s columnStats) Merge(other reduce.Answer) reduce.Answer {
	for j, stats := range other.(columnStats) {
		s[j].Add(stats)
	}
	return s
}

func init() {
	gob.Register(columnStats{})
	gob.Register(new(rawSample))
}

// Serve reads a shard and answers a request from [Sharded.Run]. Any fault is in the reply.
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
		o order
	)
	if err := gob.NewDecoder(bytes.NewReader(encoded)).Decode(&q); err != nil {
		return err
	} else if err := json.Unmarshal(q.Order, &o); err != nil {
		return err
	}
	s, err := o.scan(ctx, part, r.Shards[0])
	if err != nil {
		return err
	}
	defer s.free()
	r.Rows, r.Backend = s.rows, s.on.Name()
	if o.Frame == nil {
		if r.Answers, err = s.Ask(ctx, q.Scanned...); o.SampleRows > 0 {
			r.Answers = append(r.Answers, s.sampler.rawSample)
		}
		return err
	} else if s.rows == 0 {
		return nil
	}
	var (
		d Data
		x *design.Layout
	)
	defer d.Free()
	if err := s.encode(ctx, o.Frame, &d); err != nil {
		return err
	}
	if d.stream != nil {
		x = &d.stream.x.Layout
		r.Answers, err = d.stream.Ask(ctx, q.Encoded...)
	} else {
		x, d.Resident.First = &d.Resident.X.Layout, s.sampler.origin
		r.Answers, err = reduce.Over(ctx, q.Encoded, 1, 1, func(_, _ int, use func(*tally.Resident) error) error { return use(d.Resident) })
	}
	if o.Measure {
		r.Answers = append(r.Answers, columnStats(x.Stats()))
	}
	return err
}

// scan reads one shard.
func (o order) scan(ctx context.Context, part table.Part, shard int) (*store, error) {
	f, err := family.Named(o.Family, o.Parameters)
	if err != nil {
		return nil, err
	}
	o.Spec.Likelihood, o.Spec.Work.Passes, o.Spec.Work.Streams = f.Likelihood(), 2, true
	reader, err := table.OpenWithin(ctx, part.Within(o.Header), roomToOpen(o.Spec))
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	plan, err := frame.NewPlan(reader.Header(), o.Spec.Spec)
	if err != nil {
		return nil, err
	}
	s := newStore(plan, o.Spec)
	s.sampler, s.shifts = newSampler(o.SampleRows, o.Header.Rows, shard<<40), o.Shifts
	if err = s.open(plan.Header.Rows); err == nil {
		err = s.scan(ctx, reader)
	}
	if err != nil {
		s.free()
	}
	return s, err
}
