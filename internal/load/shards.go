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
	"github.com/glmx/glmx/internal/frame"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/reduce"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/tally"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/model/family"
	"github.com/glmx/glmx/table"
)

// Sharded is a [table.Reader] whose rows are in shards that other machines read.
type Sharded interface {
	// Run has [Serve] answer the request on every shard once, and returns the sum of the replies.
	// Requests with the same key are the same.
	Run(ctx context.Context, key [sha256.Size]byte, request []byte) (*Reply, error)
}

// A request is what a worker needs for one pass.
type request struct {
	Order   []byte // In JSON, which unlike gob writes equal values alike.
	Scanned []frame.Question
	Encoded []tally.Question // Asked if the order has a frame.
}

// An order says how a worker is to load its shard.
type order struct {
	Header     table.Header
	Spec       Spec
	Family     string
	Parameters family.Parameters
	Frame      *frame.Frame
	Shifts     []float64

	// These each add an answer after those to the questions.
	SampleRows int  // Before there is a frame: a sample of about so many rows.
	Measure    bool // With one: the size of each column.
}

// shards are rows on other machines. They implement [frame.Rows].
type shards struct {
	Sharded
	order order
	meter *objective.Meter

	// From the first replies.
	rows    int
	backend string
	sample  *rawSample
	readAt  time.Time
}

func (s *shards) run(ctx context.Context, r request) (_ []reduce.Answer, err error) {
	if r.Order, err = json.Marshal(s.order); err != nil {
		return nil, err
	}
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(r); err != nil {
		return nil, err
	}
	reply, err := s.Run(ctx, sha256.Sum256(fmt.Appendf(r.Order, "%#v%#v", r.Scanned, r.Encoded)), encoded.Bytes())
	switch {
	case err != nil:
		return nil, err
	case reply.Failure != nil:
		return nil, reply.Failure
	case s.rows > 0 && reply.Rows != s.rows:
		return nil, fmt.Errorf("%s %w", s.order.Header.Name, watch.ErrChanged)
	}
	s.meter.Passes.Add(1)
	s.rows, s.backend = reply.Rows, reply.Backend
	return reply.Answers, nil
}

func (s *shards) Ask(ctx context.Context, questions ...frame.Question) ([]reduce.Answer, error) {
	answers, err := s.run(ctx, request{Scanned: questions})
	if err == nil && s.order.SampleRows > 0 {
		s.sample, s.readAt, s.order.SampleRows = answers[len(questions)].(*rawSample), time.Now(), 0
	}
	return answers, err
}

// encodedShards are shards that have a frame.
type encodedShards struct {
	*shards
	x design.Layout
}

func (s *encodedShards) Ask(ctx context.Context, questions ...tally.Question) ([]reduce.Answer, error) {
	answers, err := s.run(ctx, request{Encoded: questions})
	if err == nil && s.order.Measure {
		s.x.SetStats(s.rows, answers[len(questions)].(columnStats))
		s.order.Measure = false
	}
	return answers, err
}

// readShards leaves the rows where they are. The store holds only their sample.
func (d *Data) readShards(ctx context.Context, s *store, sharded Sharded) error {
	l := s.spec.Likelihood
	if !slices.Contains(family.Names(), l.Name) {
		return errors.New("a cluster's workers know only the built-in families; fit a custom one on one machine, which streams")
	} else if !s.canStream() {
		return setting.Errorf("%s needs all the rows in memory, so it does not run on a cluster", s.spec.InMemory)
	}
	scanned := &shards{Sharded: sharded, meter: s.meter, order: order{
		Header: *s.plan.Header, Spec: s.spec, SampleRows: max(1, s.sampleRows(32e6)),
		Family: l.Name, Parameters: family.Parameters{Link: l.Link, Power: l.Power, Theta: l.Theta},
	}}
	f, err := s.plan.Settle(ctx, scanned)
	if err != nil {
		return err
	}
	d.Frame, d.ReadAt, scanned.order.Frame = *f, scanned.readAt, f
	if d.sample, err = s.encodeSample(ctx, f, scanned.sample, 0); err != nil {
		_, located := scanned.run(ctx, request{}) // A worker can say where the fault is.
		return cmp.Or(located, err)
	} else if d.sample == nil {
		return fmt.Errorf("%s gave no sample, since its files differ too much in their rows for each byte; write them alike", s.plan.Header.Name)
	}
	scanned.order.Shifts, scanned.order.Measure = s.shifts, true
	encoded := &encodedShards{scanned, d.sample.X.Layout}
	d.Rows, err = tally.OutOfCore(ctx, encoded, cost.FromSource(float64(len(s.plan.Query.Columns))), &encoded.x, d.sample.Likelihood, d.sample, s.meter)
	d.Backend = scanned.backend
	return err
}
