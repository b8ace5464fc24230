package onnx_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/onnx"
)

func ExampleExport() {
	m, err := model.Load("../testdata/v1-multinomial.json")
	if err != nil {
		log.Fatal(err)
	}
	file, err := onnx.Export(m)
	fmt.Println(bytes.Contains(file, []byte("Softmax")), err)
	// Output: true <nil>
}
