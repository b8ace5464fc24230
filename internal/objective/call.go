package objective

import (
	"slices"

	"github.com/glmx/glmx/internal/backend"
)

// A call is a program and the arguments that all blocks share, with a copy on each device.
type call struct {
	objective *Objective
	program   *backend.Program
	shared    [][]*backend.Array[float64]
}

func (o *Objective) compiled(q Quantity) (*backend.Program, error) {
	program := o.program(o.X.Backend, q)
	waited, err := program.Wait()
	o.Meter.Compiling.Add(int64(waited))
	return program, err
}

// An argument is one that all blocks share.
type argument struct {
	values []float64
	dims   []int
}

// eachAlone makes an argument of each number.
func eachAlone(numbers ...float64) (arguments []argument) {
	for i := range numbers {
		arguments = append(arguments, argument{numbers[i : i+1], []int{1, 1}})
	}
	return arguments
}

// packed returns the coefficients of the columns as graphs take them.
func (o *Objective) packed(coef []float64) (arguments []argument) {
	dims := o.shape.CoefDims(o.outputs)
	for k, values := range o.Params.Pack(coef) {
		arguments = append(arguments, argument{values, dims[k]})
	}
	return arguments
}

// prepare readies a call whose shared arguments are the scalars of coef, the likelihood's constants, and then the others.
func (o *Objective) prepare(q Quantity, coef []float64, others ...[]argument) (c call, err error) {
	c = call{objective: o, shared: make([][]*backend.Array[float64], min(o.X.Backend.Devices(), len(o.X.Blocks)))}
	if c.program, err = o.compiled(q); err != nil {
		return c, err
	}
	arguments := slices.Concat(eachAlone(o.Params.Scalars(coef)...), eachAlone(o.Likelihood.Constants...), slices.Concat(others...))
	for device := range c.shared {
		for _, a := range arguments {
			array, err := backend.ArrayOf(o.X.Backend, device, a.values, a.dims...)
			if err != nil {
				c.free()
				return c, err
			}
			c.shared[device] = append(c.shared[device], array)
		}
	}
	return c, nil
}

// inputs returns a block's labels and the shared arguments.
func (c call) inputs(block int) []backend.Input {
	a := c.objective.arrays[block]
	inputs := append(make([]backend.Input, 0, 10), a.y, a.weight)
	for _, array := range c.shared[c.objective.X.Backend.Device(block)] {
		inputs = append(inputs, array)
	}
	return inputs
}

func (c call) free() {
	for _, arrays := range c.shared {
		for _, array := range arrays {
			array.Free()
		}
	}
}

// only returns the output of a program that has one.
func only(outputs []backend.Output, err error) (backend.Output, error) {
	if err != nil {
		return backend.Output{}, err
	}
	return outputs[0], nil
}
