package chart_test

import (
	"bytes"
	"fmt"
	"log"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/report/chart"
)

func ExampleCoefficients() {
	m, err := model.Load("../../model/testdata/v1-logistic.json")
	if err != nil {
		log.Fatal(err)
	}
	figure, err := chart.Coefficients(m)
	if err != nil {
		log.Fatal(err)
	}
	var svg bytes.Buffer
	err = figure.Write(&svg, "svg")
	fmt.Println(figure.Title, bytes.Contains(svg.Bytes(), []byte(">g[b]<")), err)
	// Output: Coefficients for event true <nil>
}
