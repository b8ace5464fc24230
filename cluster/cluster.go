// Package cluster runs the passes of a fit on Apache Beam, so that Flink, Spark or Dataflow can do
// the work. Workers read their own shards and return sums, and this process runs the solver.
//
// Beam's own flags, such as --runner, say where. As in any Beam program, main must call
// flag.Parse and then beam.Init before anything else, since workers run the same binary.
package cluster

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"

	"github.com/glmx/glmx/internal/load"
	"github.com/glmx/glmx/internal/setting"
	"github.com/glmx/glmx/internal/watch"
	"github.com/glmx/glmx/table"
)

// Source is a table in shards, for train.Fit and train.FitPath.
type Source struct {
	// Files is a [table.CSV] or a parquet.File. Its Path is a file or a folder that every worker
	// sees at the same place, or a pattern such as gs://bucket/rows/*.parquet.
	Files table.Source
	// State is a folder that workers can write to. The sums of each pass are kept there, with the
	// sample, and a fit that is run again goes on from them. It may be empty if the workers are in this process.
	State string
}

// A driver implements [load.Sharded].
type driver struct {
	Source
	header table.Header
	shards shards
}

// Open implements [table.Source]. It learns the header of one shard.
func (s Source) Open(ctx context.Context) (table.Reader, error) {
	if !beam.Initialized() {
		return nil, errors.New("call flag.Parse and beam.Init at the start of main")
	} else if s.State == "" && !inProcess() {
		return nil, setting.Errorf("workers need a folder for their sums: give one with {Source.State}")
	}
	shards, err := list(ctx, s.Files)
	if err != nil {
		return nil, err
	}
	d := &driver{Source: s, shards: shards}
	var reply *load.Reply
	if isLocal(d.shards.Root) {
		reply = d.shards.describe(ctx)
	} else if reply, err = d.run(ctx, [sha256.Size]byte{}, nil, 1); err != nil { // So that no shard travels here.
		return nil, err
	}
	if reply.Failure != nil {
		return nil, reply.Failure
	}
	d.header = *reply.Header
	return d, nil
}

func (d *driver) Header() *table.Header { return &d.header }

func (d *driver) Close() error { return nil }

func (d *driver) Scan(context.Context, table.Query, table.Visitor) error {
	return errors.New("a cluster's rows stay with its workers, so it can only be fitted")
}

func (d *driver) Run(ctx context.Context, key [sha256.Size]byte, request []byte) (*load.Reply, error) {
	return d.run(ctx, key, request, len(d.shards.Files))
}

// run takes a pass over the first so many shards from the state, after running a job that puts it there if need be.
func (d *driver) run(ctx context.Context, key [sha256.Size]byte, request []byte, count int) (reply *load.Reply, err error) {
	state := d.State
	if state == "" {
		if state, err = os.MkdirTemp("", "glmx-"); err != nil {
			return nil, err
		}
		defer os.RemoveAll(state)
	}
	if state, err = prepareFolder(state); err != nil {
		return nil, err
	}
	listing, err := json.Marshal(d.shards)
	if err != nil {
		return nil, err
	}
	build, _ := debug.ReadBuildInfo() // Another program may mean other things by the same request.
	path := fmt.Sprintf("%s/%x.pass", strings.TrimSuffix(state, "/"), sha256.Sum256(fmt.Append(slices.Concat(key[:], listing), build)))
	if reply, err = readReply(ctx, path); err == nil && d.check(ctx, reply, count) == nil && reply.Failure == nil {
		return reply, nil
	}
	if err := runJob(ctx, count, &serveFn{Request: request, Listing: listing}, &saveFn{Path: path}); err != nil {
		return nil, fmt.Errorf("a pass on the cluster failed: %w", err)
	}
	if reply, err = readReply(ctx, path); err != nil {
		return nil, setting.Errorf("the workers' sums are not in %s (%w); {Source.State} must be a folder that they and this process share", state, err)
	}
	return reply, d.check(ctx, reply, count)
}

// check makes sure that a reply counts every shard once, and that none has changed.
func (d *driver) check(ctx context.Context, reply *load.Reply, count int) error {
	for i := range count {
		if len(reply.Shards) != count || reply.Shards[i] != i {
			return errors.New("the runner lost a shard or counted one twice; run the fit again")
		}
	}
	now, err := list(ctx, d.Files)
	if err == nil && !reflect.DeepEqual(now.Files, d.shards.Files) {
		err = fmt.Errorf("%s %w", d.shards.Name, watch.ErrChanged)
	}
	return err
}
