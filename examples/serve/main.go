// Command serve scores rows over HTTP. It builds with CGO_ENABLED=0.
//
//	go run ./examples/serve model.json
//	curl -d '{"species": "Adelie", "body_mass_g": 3900}' localhost:8080/score
package main

import (
	"encoding/json"
	"flag"
	"log"
	"net/http"
	"time"

	"github.com/glmx/glmx/model"
)

func main() {
	address := flag.String("listen", "localhost:8080", "the address to listen on")
	flag.Parse()
	if flag.NArg() != 1 {
		log.Fatal("usage: serve [-listen ADDRESS] MODEL.json")
	}
	m, err := model.Load(flag.Arg(0))
	if err != nil {
		log.Fatal(err)
	}
	server := &http.Server{Addr: *address, Handler: handler(m), ReadTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

func handler(m *model.Model) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /score", func(w http.ResponseWriter, r *http.Request) {
		var values map[string]any
		if err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&values); err != nil {
			http.Error(w, "the body must be a JSON object of at most 1 MB: "+err.Error(), http.StatusBadRequest)
			return
		}
		x, err := m.Row(values)
		if err != nil {
			http.Error(w, err.Error(), http.StatusUnprocessableEntity)
			return
		}
		answer, err := json.Marshal(score(m, x))
		if err != nil { // JSON has no NaN.
			http.Error(w, "the row is outside the model's range", http.StatusUnprocessableEntity)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(answer, '\n')) // A client that has gone needs no answer.
	})
	return mux
}

func score(m *model.Model, x []float64) map[string]any {
	if m.Classes == nil {
		return map[string]any{"mean": m.Mean(x)}
	}
	probabilities := map[string]float64{}
	for k, p := range m.Probabilities(nil, x) {
		probabilities[m.Classes[k]] = p
	}
	return map[string]any{"class": m.Class(x), "probabilities": probabilities}
}
