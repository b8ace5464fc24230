package model_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"encoding/json/jsontext"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"github.com/glmx/glmx/model"
	"github.com/glmx/glmx/model/link"
	"github.com/glmx/glmx/model/term"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func written(t testing.TB, m *model.Model) []byte {
	t.Helper()
	var text bytes.Buffer
	if err := m.Write(&text); err != nil {
		t.Fatal(err)
	}
	return text.Bytes()
}

func bodyOf(t *testing.T, file []byte) jsontext.Value {
	t.Helper()
	var envelope struct{ Model jsontext.Value }
	if err := json.Unmarshal(file, &envelope); err != nil {
		t.Fatal(err)
	}
	return envelope.Model
}

// Each member of a format 1 file has the name of a field of Model, so the file itself says what must be read.
func TestFormat1OpensWhole(t *testing.T) {
	covered := map[string]bool{"Raw": true} // Only Go makes such a model, as the next test does.
	for _, path := range must(filepath.Glob("testdata/v1-*.json")) {
		m := must(model.Load(path))
		var members map[string]jsontext.Value
		if err := json.Unmarshal(bodyOf(t, must(os.ReadFile(path))), &members); err != nil {
			t.Fatal(err)
		}
		for member, want := range members {
			field, _ := reflect.TypeFor[model.Model]().FieldByNameFunc(func(name string) bool {
				return name[0] <= 'Z' && strings.EqualFold(name, strings.ReplaceAll(member, "_", ""))
			})
			got := jsontext.Value(must(json.Marshal(reflect.ValueOf(*m).FieldByIndex(field.Index).Interface())))
			if covered[field.Name] = true; m.Sparse && member == "terms" {
				continue
			}
			if got.Canonicalize() != nil || !bytes.Equal(got, want) {
				t.Errorf("%s: %s is %s, want %s", path, field.Name, got, want)
			}
		}
		twin := strings.Replace(path, "v1-", "v2-", 1)
		if !bytes.Equal(written(t, m), must(os.ReadFile(twin))) || !reflect.DeepEqual(m, must(model.Load(twin))) {
			t.Errorf("%s is not the same model as %s", path, twin)
		}
	}
	for field := range reflect.TypeFor[model.Model]().Fields() {
		if field.IsExported() && !covered[field.Name] {
			t.Errorf("no file shows that %s is saved", field.Name)
		}
	}
}

// wide has a predictor for each class, or one for two, over plain columns, and a penalised fit's summary.
func wide(classes, columns int) *model.Model {
	m := &model.Model{Family: "multinomial", Link: link.Logit, Summary: new(model.Summary), Recipe: []byte(`{"a":[],"coefficients":[]}`)}
	for j := range columns {
		m.Inputs = append(m.Inputs, term.Input{Name: "x<é>" + strconv.Itoa(j)})
	}
	for k := range classes {
		m.Classes = append(m.Classes, "c"+strconv.Itoa(k))
	}
	if m.Terms = term.PlainTerms(m.Inputs); classes == 2 {
		m.Family, classes = "binomial", 1
	}
	for k := range classes {
		m.Intercept = append(m.Intercept, float64(k))
		m.Summary.Coefficients = append(m.Summary.Coefficients, model.Coefficient{Class: m.Classes[k], Name: model.InterceptName, Estimate: new(float64(k))})
		for _, input := range m.Inputs {
			value := math.Sin(float64(len(m.Coef)))
			m.Coef = append(m.Coef, value)
			m.Summary.Coefficients = append(m.Summary.Coefficients, model.Coefficient{Class: m.Classes[k], Name: input.Name, Estimate: &value})
		}
	}
	return m
}

func TestALargeModelIsWrittenInCanonicalForm(t *testing.T) {
	m := wide(3, 2500)
	m.Raw = &model.RawRow{Width: 1, Places: make([]int, len(m.Inputs))}
	if err := m.Prepare(); err != nil {
		t.Fatal(err)
	}
	file := written(t, m)
	if body := bodyOf(t, file).Clone(); body.Canonicalize() != nil || !bytes.Equal(body, bodyOf(t, file)) {
		t.Error("the pieces do not make the canonical form")
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, file, "", "\t"); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(m, must(model.Read(&indented))) {
		t.Error("the model does not come back whole")
	}
}

func TestAFileWithALaterFeatureIsRefused(t *testing.T) {
	body := string(bodyOf(t, must(os.ReadFile("testdata/v2-formula.json"))))
	for _, c := range []struct{ old, new, says string }{
		{`"name":"mean"`, `"name":"mean","random":[]`, `"/predictors/0/random"`},
		{`"offsets":`, `"absorbed":[],"offsets":`, `"/designs/0/absorbed"`},
		{`"name":"z"`, `"name":"z","impute":4`, `"/inputs/0/impute"`},
		{`"name":"mean"}`, `"name":"mean"},{"name":"zero","link":"logit"}`, `predictor "zero"`},
		{`"design":0`, `"design":1`, `predictor "mean"`},
		{`"outcome":"mean"`, `"outcome":"cumulative"`, `"cumulative"`},
		{`"name":"theta"`, `"name":"low|mid"`, `"low|mid"`},
		{`"op":">"`, `"op":"pmax"`, `"pmax"`},
		{`"link":"log","name"`, `"link":"softplus","name"`, `"softplus"`},
		{`"term":"log(z)"`, `"term":"s(z)"`, "blocks"},
	} {
		later := jsontext.Value(strings.Replace(body, c.old, c.new, 1))
		if err := later.Canonicalize(); err != nil {
			t.Fatal(err)
		}
		file := fmt.Sprintf(`{"format":"glmx-model","version":2,"sha256":"%x","model":%s}`, sha256.Sum256(later), later)
		if _, err := model.Read(strings.NewReader(file)); err == nil || !strings.Contains(err.Error(), c.says) || !strings.Contains(err.Error(), "upgrade") {
			t.Errorf("with %s: error %v, want %s", c.new, err, c.says)
		}
	}
}

func TestAModelThatCouldNotBeReadIsNotWritten(t *testing.T) {
	m := must(model.Load("testdata/v2-lasso.json"))
	m.Coef = m.Coef[1:]
	if err := m.Write(io.Discard); err == nil || !strings.Contains(err.Error(), "11 coefficients") {
		t.Errorf("error %v", err)
	}
}

func BenchmarkFileOfAMillionCoefficients(b *testing.B) {
	for classes, columns := range map[int]int{2: 1_000_000, 1000: 1000} {
		m := wide(classes, columns)
		file := written(b, m)
		b.Run(fmt.Sprint("write/classes=", classes), func(b *testing.B) {
			for b.Loop() {
				written(b, m)
			}
		})
		b.Run(fmt.Sprint("read/classes=", classes), func(b *testing.B) {
			for b.Loop() {
				must(model.Read(bytes.NewReader(file)))
			}
		})
	}
}
