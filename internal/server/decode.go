package server

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"reflect"
	"strings"

	strictjson "sigs.k8s.io/json"
)

// decodeStrictly refuses unknown and repeated fields, and a name in the wrong case.
func decodeStrictly[T any](body []byte) (T, error) {
	var strict T
	if _, err := decode[T](body); err != nil {
		return strict, err
	}
	faults, err := strictjson.UnmarshalStrict(body, &strict)
	if len(faults) > 0 {
		err = faults[0]
	}
	if err == nil {
		return strict, nil
	}
	detail := shorten(err.Error(), 200)
	if t := reflect.TypeFor[T](); t.Kind() == reflect.Struct && strings.HasPrefix(detail, "unknown field") {
		detail += "; the fields are " + fieldNames(t)
	}
	return strict, problem(http.StatusBadRequest, "%s", detail)
}

func decode[T any](body []byte) (T, error) {
	var value T
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return value, problem(http.StatusBadRequest, "the body must be a JSON object")
	}
	err := json.Unmarshal(body, &value)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return value, problem(http.StatusBadRequest, "%s must be %s, not %s",
			shorten(mismatch.Field, 80), describeType(mismatch.Type), shorten(mismatch.Value, 40))
	}
	if err != nil {
		return value, problem(http.StatusBadRequest, "the body is not valid JSON: %v", err)
	}
	return value, nil
}

func describeType(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Int:
		return "a whole number of ordinary size"
	case reflect.Float64:
		return "a number of ordinary size"
	case reflect.Bool:
		return "true or false"
	case reflect.String:
		return "a string"
	case reflect.Slice:
		return "a list"
	default:
		return "an object"
	}
}

func fieldNames(t reflect.Type) string {
	var names []string
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
