package config

import (
	"reflect"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// readAs reads one of Kubernetes' own types by its JSON names, and reports mistakes as any other field does.
// What the values mean is left to the API server.
func readAs[T any](v value) (result T) {
	v.into(reflect.ValueOf(&result).Elem())
	return result
}

// readFields is readAs for a mapping that also has fields of Forewarm's.
func readFields[T any](o *object) (result T) {
	o.into(reflect.ValueOf(&result).Elem())
	return result
}

func (o *object) into(target reflect.Value) {
	for field, content := range target.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			o.get(name).into(content)
		} else if field.Anonymous && field.Type.Kind() == reflect.Struct {
			o.into(content)
		}
	}
}

func (v value) into(target reflect.Value) {
	if !v.set() || v.reader.full() {
		return
	}
	switch typed := target.Addr().Interface().(type) {
	case *corev1.ResourceList:
		*typed = v.resources()
		return
	case *resource.Quantity:
		*typed, _ = parsed(v, parsePlainQuantity)
		return
	case *intstr.IntOrString:
		*typed = intstr.Parse(v.text())
		return
	}
	switch target.Kind() {
	case reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		v.into(target.Elem())
	case reflect.Struct:
		v.fields(func(o *object) { o.into(target) })
	case reflect.Slice:
		items := v.items()
		target.Set(reflect.MakeSlice(target.Type(), len(items), len(items)))
		for i, item := range items {
			item.into(target.Index(i))
		}
	case reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		v.each(func(key string, content value) {
			element := reflect.New(target.Type().Elem()).Elem()
			content.into(element)
			target.SetMapIndex(reflect.ValueOf(key).Convert(target.Type().Key()), element)
		})
	case reflect.String:
		target.SetString(v.textOrEmpty())
	case reflect.Bool:
		target.SetBool(v.flag())
	case reflect.Int32, reflect.Int64:
		number, _ := parsed(v, func(text string) (int64, error) { return parseManifestInteger(text, target.Type().Bits()) })
		target.SetInt(number)
	default:
		v.problem("cannot be set here", "remove it")
	}
}

// parseManifestInteger reads a leading 0 as kubectl does, so that a file mode of 0644 means what it does in a pod.
func parseManifestInteger(text string, bits int) (int64, error) {
	number, err := strconv.ParseInt(text, 0, bits)
	if err != nil || number < 0 {
		return 0, mistake{quoted(text) + " is not a whole number of 0 or more", "write digits"}
	}
	return number, nil
}
