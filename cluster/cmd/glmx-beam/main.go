// Command glmx-beam is glmx with the passes of fit and path on Apache Beam. Beam's flags come first:
//
//	glmx-beam --runner=flink --endpoint=HOST:PORT --state=FOLDER fit SHARDS --target y
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"os"

	"github.com/apache/beam/sdks/v2/go/container/tools"
	"github.com/apache/beam/sdks/v2/go/pkg/beam"
	_ "github.com/apache/beam/sdks/v2/go/pkg/beam/io/filesystem/s3"
	"github.com/apache/beam/sdks/v2/go/pkg/beam/util/grpcx"

	"github.com/glmx/glmx/cluster"
	"github.com/glmx/glmx/internal/cli"
	"github.com/glmx/glmx/table"
)

var (
	state     = flag.String("state", "", "A folder that workers share, for the sums of each pass. A fit that is run again goes on from them.")
	verbose   = flag.Bool("verbose", false, "Show Beam's log.")
	provision = flag.String("provision_endpoint", "", "Given by a runner that starts this program as a PROCESS worker.")
)

func main() {
	flag.Parse()
	if *provision != "" {
		if err := becomeWorker(); err != nil {
			fmt.Fprintln(os.Stderr, "glmx-beam: cannot start as a worker:", err)
			os.Exit(1)
		}
	}
	if beam.Init(); !*verbose { // In a worker, Init does not return.
		slog.SetDefault(slog.New(slog.DiscardHandler))
	}
	os.Exit(cli.Main(flag.Args(), func(files table.Source) table.Source { return cluster.Source{Files: files, State: *state} }))
}

// becomeWorker sets the flags that Beam's boot program would, but for this binary, which is already here.
func becomeWorker() error {
	info, err := tools.ProvisionInfo(grpcx.WriteWorkerID(context.Background(), flag.Lookup("id").Value.String()), *provision)
	if err != nil {
		return err
	}
	for name, value := range map[string]string{
		"worker": "true", "logging_endpoint": info.GetLoggingEndpoint().GetUrl(), "control_endpoint": info.GetControlEndpoint().GetUrl(),
	} {
		if err := flag.Set(name, value); err != nil {
			return err
		}
	}
	return nil
}
