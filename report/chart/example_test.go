package chart_test

import (
	"bytes"
	"context"
	"fmt"
	"log"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/report/chart"
)

func ExampleDraw() {
	m, err := model.Load("../../model/testdata/v1-logistic.json")
	if err != nil {
		log.Fatal(err)
	}
	figure, err := chart.Draw(context.Background(), m, nil, chart.Options{Kind: "coefficients"})
	if err != nil {
		log.Fatal(err)
	}
	var svg bytes.Buffer
	err = figure.Write(&svg, "svg")
	fmt.Println(figure.Title, bytes.Contains(svg.Bytes(), []byte(">g[b]<")), err)
	// Output: Coefficients for event true <nil>
}
