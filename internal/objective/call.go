package objective

import "github.com/glmx/glmx/internal/backend"

// A call is a program and the arguments that all blocks share, with a copy on each device.
type call struct {
	objective *Objective
	program   *backend.Program
	shared    [][]*backend.Array[float64]
}

func (o *Objective) compiled(q Quantity) (*backend.Program, error) {
	program := o.program(o.X.Backend, o.Family, q)
	waited, err := program.Wait()
	o.Meter.Compiling.Add(int64(waited))
	return program, err
}

// prepare readies a call whose shared arguments are theta and then values.
func (o *Objective) prepare(q Quantity, values [][]float64, dims [][]int) (c call, err error) {
	c = call{objective: o, shared: make([][]*backend.Array[float64], min(o.X.Backend.Devices(), len(o.X.Blocks)))}
	if c.program, err = o.compiled(q); err != nil {
		return c, err
	}
	values, dims = append([][]float64{{o.Theta}}, values...), append([][]int{nil}, dims...)
	for device := range c.shared {
		for k := range values {
			array, err := backend.ArrayOf(o.X.Backend, device, values[k], dims[k]...)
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
