package cluster

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"encoding/json"
	"os"
	"reflect"
	"strings"
	"sync"

	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/options/jobopts"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/register"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/runners/universal/extworker"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/x/beamx"

	"github.com/glmx/glmx/internal/linalg"
	"github.com/glmx/glmx/internal/load"
)

// sums are a reply as an element of a pipeline. The zero value is that of no shards.
type sums struct{ reply *load.Reply }

func init() {
	beam.RegisterType(reflect.TypeFor[sums]())
	beam.RegisterCoder(reflect.TypeFor[sums](), encodeSums, decodeSums)
	register.DoFn2x2[context.Context, int, sums, error](&serveFn{})
	register.DoFn2x1[context.Context, sums, error](&saveFn{})
	register.Function2x1(addSums)
}

func encodeSums(s sums) ([]byte, error) {
	var encoded bytes.Buffer
	err := gob.NewEncoder(&encoded).Encode(cmp.Or(s.reply, new(load.Reply)))
	return encoded.Bytes(), err
}

func decodeSums(encoded []byte) (sums, error) {
	s := sums{new(load.Reply)}
	return s, gob.NewDecoder(bytes.NewReader(encoded)).Decode(s.reply)
}

func addSums(a, b sums) sums {
	if a.reply == nil || b.reply == nil {
		return sums{cmp.Or(a.reply, b.reply)}
	}
	return sums{a.reply.Add(b.reply)}
}

// serveFn answers a request for one shard or, with none, gives the header. It keeps no state, so a bundle can be retried.
type serveFn struct{ Request, Listing []byte }

// oneShard lets a process hold one shard at a time, which has all its cores and its memory.
var oneShard sync.Mutex

func (f *serveFn) ProcessElement(ctx context.Context, index int) (sums, error) {
	var s shards
	if err := json.Unmarshal(f.Listing, &s); err != nil {
		return sums{}, err
	}
	if len(f.Request) == 0 {
		return sums{s.describe(ctx)}, ctx.Err()
	}
	oneShard.Lock()
	defer oneShard.Unlock()
	return sums{load.Serve(ctx, f.Request, index, s.part(index))}, ctx.Err()
}

// saveFn hands the sums to the driver.
type saveFn struct{ Path string }

func (f *saveFn) ProcessElement(ctx context.Context, s sums) error {
	encoded, err := encodeSums(s)
	if err != nil {
		return err
	}
	return writeFile(ctx, f.Path, encoded)
}

// oneJob guards Beam's options, which are global.
var oneJob sync.Mutex

// inProcess reports whether the workers are goroutines of this process.
func inProcess() bool {
	oneJob.Lock()
	defer oneJob.Unlock()
	return isLoopback()
}

func isLoopback() bool {
	prism := *runners.Runner == "" || strings.HasPrefix(strings.ToLower(*runners.Runner), "prism")
	return jobopts.IsLoopback() || prism && *jobopts.EnvironmentType == ""
}

// runJob runs one pass.
func runJob(ctx context.Context, shards int, serve *serveFn, save *saveFn) error {
	oneJob.Lock()
	defer oneJob.Unlock()
	if isLoopback() { // Beam would start these workers itself, but would leave a file behind for every job.
		workers, err := extworker.StartLoopback(ctx, 0)
		if err != nil {
			return err
		}
		defer workers.Stop(ctx) //nolint:errcheck // It cannot fail.
		defer setFor(jobopts.EnvironmentType, "EXTERNAL")()
		defer setFor(jobopts.EnvironmentConfig, workers.EnvironmentConfig(ctx))()
		defer setFor(jobopts.WorkerBinary, os.DevNull)()
	}
	defer setFor(jobopts.Async, false)()
	p, s := beam.NewPipelineWithRoot()
	spread := beam.Reshuffle(s, beam.CreateList(s, linalg.Indices(shards))) // Without it the shards would stay in one bundle.
	beam.ParDo0(s, save, beam.Combine(s, addSums, beam.ParDo(s, serve, spread)))
	return beamx.Run(ctx, p)
}

// setFor changes an option, and returns a function that changes it back.
func setFor[T any](option *T, value T) func() {
	before := *option
	*option = value
	return func() { *option = before }
}
