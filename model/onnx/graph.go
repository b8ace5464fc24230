package onnx

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/glmx/glmx/model/term"
)

// A message is an encoded protocol buffer. The field numbers here are those of onnx.proto.
type message []byte

func (m message) bytes(field protowire.Number, value []byte) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), value)
}

func (m message) text(field protowire.Number, values ...string) message {
	for _, value := range values {
		m = m.bytes(field, []byte(value))
	}
	return m
}

func (m message) ints(field protowire.Number, values ...int) message {
	for _, value := range values {
		m = protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(value))
	}
	return m
}

// Element types.
const (
	typeFloat  = 1
	typeInt64  = 7
	typeString = 8
	typeDouble = 11
)

// A builder collects a GraphProto. Values are known by their names.
type builder struct {
	graph message
	taken map[string]bool
}

// unique returns name, or one like it if it is in use.
func (b *builder) unique(name string) string {
	for b.taken[name] {
		name += "_"
	}
	b.taken[name] = true
	return name
}

func (b *builder) fresh() string { return b.unique("glmx/" + strconv.Itoa(len(b.taken))) }

// declare describes an input or an output. Its first axis is the rows.
func (b *builder) declare(field protowire.Number, name string, elements int, dims ...int) {
	shape := message{}.bytes(1, message{}.text(2, "rows"))
	for _, dim := range dims {
		shape = shape.bytes(1, message{}.ints(1, dim))
	}
	tensor := message{}.ints(1, elements).bytes(2, shape)
	b.graph = b.graph.bytes(field, message{}.text(1, name).bytes(2, message{}.bytes(1, tensor)))
}

func (b *builder) input(name string, elements int, dims ...int) {
	b.declare(11, name, elements, dims...)
}

func (b *builder) output(name, value string, elements int, dims ...int) {
	name = b.unique(name)
	b.graph = b.graph.bytes(1, message{}.text(1, value).text(2, name).text(4, "Identity"))
	b.declare(12, name, elements, dims...)
}

func (b *builder) constant(data message, elements int, dims []int) string {
	name := b.fresh()
	b.graph = b.graph.bytes(5, data.ints(1, dims...).ints(2, elements).text(8, name))
	return name
}

func (b *builder) doubles(values []float64, dims ...int) string {
	var raw []byte
	for _, v := range values {
		raw = binary.LittleEndian.AppendUint64(raw, math.Float64bits(v))
	}
	return b.constant(message{}.bytes(9, raw), typeDouble, dims)
}

func (b *builder) number(value float64) string { return b.doubles([]float64{value}) }

func (b *builder) integer(value int, dims ...int) string {
	return b.constant(message{}.ints(7, value), typeInt64, dims)
}

func (b *builder) strings(values []string) string {
	return b.constant(message{}.text(6, values...), typeString, []int{len(values)})
}

// node adds an operation. Extra holds its attributes and its domain.
func (b *builder) node(op string, extra message, inputs ...string) string {
	name := b.fresh()
	b.graph = b.graph.bytes(1, extra.text(1, inputs...).text(2, name).text(4, op))
	return name
}

func (b *builder) op(op string, inputs ...string) string { return b.node(op, nil, inputs...) }

func (m message) intAttribute(name string, value int) message {
	return m.bytes(5, message{}.text(1, name).ints(3, value).ints(20, 2))
}

func (b *builder) cast(x string, elements int) string {
	return b.node("Cast", message{}.intAttribute("to", elements), x)
}

// column turns [rows] into [rows, 1].
func (b *builder) column(x string) string { return b.op("Unsqueeze", x, b.integer(1, 1)) }

// levelIndex maps an input's text to the index of its level, or to the number of levels if it has none.
func (b *builder) levelIndex(input term.Input) string {
	keys, indices, index := slices.Concat(input.Levels, slices.Sorted(maps.Keys(input.Spellings))), []int(nil), term.IndexLevels(input.Levels)
	for _, key := range keys {
		at, _ := index.Find(cmp.Or(input.Spellings[key], key))
		indices = append(indices, at)
	}
	extra := message{}.text(7, "ai.onnx.ml").intAttribute("default_int64", len(input.Levels)).
		bytes(5, message{}.text(1, "keys_strings").text(9, keys...).ints(20, 8)).
		bytes(5, message{}.text(1, "values_int64s").ints(8, indices...).ints(20, 7))
	return b.node("LabelEncoder", extra, input.Name)
}

// model wraps the graph, for IR version 8 with opset 17 and the ML opset 2.
func (b *builder) model() []byte {
	return message{}.ints(1, 8).text(2, "glmx").bytes(7, b.graph.text(2, "glmx")).
		bytes(8, message{}.ints(2, 17)).bytes(8, message{}.text(1, "ai.onnx.ml").ints(2, 2))
}
