package train_test

import (
	"context"
	"fmt"
	"log"
	"math"

	"github.com/glmx/glmx/table"
	"github.com/glmx/glmx/train"
)

// One of five seeds sprouts dry and four of five watered: odds of 1/4 against 4.
func ExampleFit() {
	rows := table.Slices{
		X: [][]float64{{0}, {0}, {0}, {0}, {0}, {1}, {1}, {1}, {1}, {1}},
		Y: []float64{1, 0, 0, 0, 0, 1, 1, 1, 1, 0},
	}
	fit, err := train.Fit(context.Background(), rows, train.Config{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("odds ratio %.1f; probability when watered %.1f\n", math.Exp(fit.Model.Coef[0]), fit.Model.Probability([]float64{1}))
	// Output: odds ratio 16.0; probability when watered 0.8
}

func ExampleCrossValidate() {
	config := train.CVConfig{OneSE: true}
	config.Target, config.Standardize = "sex", true
	cv, err := train.CrossValidate(context.Background(), table.CSV{Path: "../examples/data/penguins.csv"}, config)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(cv.Model.Classes, cv.Lambda1SE > cv.LambdaMin)
	// Output: [female male] true
}
