package report_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/report"
)

func ExampleSummary() {
	m, err := model.Load("../model/testdata/v1-logistic.json")
	if err != nil {
		log.Fatal(err)
	}
	title, _, _ := strings.Cut(report.Summary(m.Summary), "\n")
	fmt.Println(title)
	// Output: Logistic regression of event
}
