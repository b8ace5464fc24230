package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/glmx/glmx/model"
)

func TestScoresAndRefuses(t *testing.T) {
	m, err := model.Load("../../model/testdata/v1-logistic.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		body, want string
		status     int
	}{
		{`{"x": 0.5, "g": "b"}`, `"class":"1"`, http.StatusOK},
		{`{"x": 0.5, "g": "west"}`, "no level", http.StatusUnprocessableEntity},
		{`[1]`, "JSON object", http.StatusBadRequest},
	} {
		response := httptest.NewRecorder()
		handler(m).ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodPost, "/score", strings.NewReader(c.body)))
		if response.Code != c.status || !strings.Contains(response.Body.String(), c.want) {
			t.Errorf("%s: status %d: %s", c.body, response.Code, response.Body)
		}
	}
}
