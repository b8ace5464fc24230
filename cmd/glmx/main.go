// Command glmx fits and applies generalized linear models.
package main

import (
	"os"

	"github.com/glmx/glmx/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:], nil)) }
