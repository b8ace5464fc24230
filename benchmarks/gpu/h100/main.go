// Command h100 compiles every graph of every kind of design and family for an H100, with no GPU.
// It fails on one that would loop, sort or scatter there, or take more scratch memory than its
// block was charged. It needs both plugins and a C compiler.
package main

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"slices"

	"github.com/glmx/glmx/benchmarks"
	"github.com/glmx/glmx/internal/backend"
	"github.com/glmx/glmx/internal/objective"
	"github.com/glmx/glmx/internal/parallel"
	"github.com/glmx/glmx/internal/plugin"
	"github.com/glmx/glmx/internal/words"
)

var (
	only  = flag.String("run", "", "a regular expression that picks graphs by name")
	quick = flag.Bool("quick", false, "take only the graphs that read X, and each family on one design")
)

// A module is one graph, in StableHLO.
type module struct {
	name, text string
	charged    float64
}

func main() {
	flag.Parse()
	path, err := plugin.Find(backend.CUDA)
	if err != nil {
		log.Fatal("backend cuda: ", err)
	}
	c := compiler{plugin: path, toolkit: benchmarks.Must(plugin.CUDAToolkit(path))}
	modules := listModules()
	if len(modules) == 0 {
		log.Fatal("no graph has such a name")
	}
	benchmarks.Check(c.checkAll(context.Background(), modules))
	fmt.Println(words.Count(len(modules), "graph"), "passed")
}

func (c compiler) checkAll(ctx context.Context, modules []module) error {
	c.folder = benchmarks.Must(os.MkdirTemp("", "glmx-h100-"))
	defer os.RemoveAll(c.folder)
	if err := c.build(ctx); err != nil {
		return err
	}
	faults := make([]error, len(modules))
	err := parallel.For(ctx, len(modules), func(_, i int) {
		if err := c.check(ctx, modules[i]); err != nil {
			faults[i] = fmt.Errorf("%s: %w", modules[i].name, err)
		}
	})
	return errors.Join(append(faults, err)...)
}

// bannedOperation finds a loop, which a GPU runs a step at a time; a scatter, whose bits vary; and a sort, which every pass would repeat.
var bannedOperation = regexp.MustCompile(` (while|scatter|sort)\(|DeviceRadixSort`)

func (c compiler) check(ctx context.Context, m module) error {
	optimised, scratch, err := c.compile(ctx, m.text)
	if err != nil {
		return err
	}
	fmt.Printf("%-72s scratch %9s of %s\n", m.name, words.Bytes(scratch), words.Bytes(m.charged))
	switch banned := bannedOperation.Find(optimised); {
	case banned != nil:
		return fmt.Errorf("it compiles to a %s", bytes.Trim(banned, " ("))
	case scratch > m.charged:
		return fmt.Errorf("it takes %s of scratch memory, and its block was charged %s", words.Bytes(scratch), words.Bytes(m.charged))
	}
	return nil
}

// listModules builds each graph once, with XLA's CPU backend in the place of the card.
func listModules() (modules []module) {
	wanted, heard := benchmarks.Must(regexp.Compile(*only)), listen()
	cpu := benchmarks.Must(backend.Open(backend.CPU))
	gpu, _ := backend.StandIn(backend.H100, cpu.Engine) // It stands in until the command ends.
	seen := map[*backend.Program]bool{}
	for _, m := range models(gpu) {
		programs := objective.Programs(gpu, m.likelihood, m.shape, m.offset)
		for _, graph := range slices.Sorted(maps.Keys(programs)) {
			name, program := m.name+": "+graph, programs[graph]
			if seen[program] || !wanted.MatchString(name) || *quick && !slices.Contains(m.quickGraphs, graph) {
				continue
			}
			seen[program], heard.last = true, ""
			if _, err := program.Wait(); err != nil {
				log.Fatalf("%s: %v", name, err)
			} else if heard.last == "" {
				log.Fatalf("%s: go-xla did not log the module", name)
			}
			modules = append(modules, module{name, heard.last, m.shape.ScratchBytes(m.outputs)})
		}
	}
	return modules
}
