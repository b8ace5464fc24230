package cli

import (
	"io"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/onnx"
)

type exportCommand struct {
	Model  string `arg:"" help:"A model that fit or cv saved."`
	Output string `short:"o" required:"" placeholder:"FILE.onnx" help:"The file to write."`
}

func (e *exportCommand) Run(c *console) error {
	if err := c.checkOutput(e.Output, e.Model); err != nil {
		return err
	}
	m, err := model.Load(e.Model)
	if err != nil {
		return err
	}
	file, err := onnx.Export(m)
	if err != nil {
		return err
	}
	return c.write(e.Output, func(w io.Writer) error {
		_, err := w.Write(file)
		return err
	})
}
