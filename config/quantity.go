package config

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	mebibyte = 1 << 20
	gibibyte = 1 << 30
)

// quantityPattern keeps out the huge exponents on which resource.ParseQuantity takes minutes.
var quantityPattern = regexp.MustCompile(`^(\d{1,18}(\.\d{0,9})?|\.\d{1,9})([mkMGTP]|[KMGTP]i|[eE]\+?\d{1,2})?$`)

func (v value) resources() corev1.ResourceList {
	var list corev1.ResourceList
	if v.is(mapNode) {
		list = corev1.ResourceList{}
	}
	v.eachResource(func(name corev1.ResourceName, amount value) { list[name] = amount.quantity(name) })
	return list
}

// eachResource visits a mapping whose keys are resource names.
func (v value) eachResource(visit func(corev1.ResourceName, value)) {
	v.each(func(name string, amount value) {
		standard := []string{"cpu", "memory", "ephemeral-storage"}
		extended := strings.Contains(name, "/") || strings.HasPrefix(name, corev1.ResourceHugePagesPrefix)
		if !slices.Contains(standard, name) && (!extended || len(validation.IsQualifiedName(name)) > 0) {
			amount.problem("is not a resource name", "write cpu, memory, ephemeral-storage, or a full name such as nvidia.com/gpu")
			return
		}
		visit(corev1.ResourceName(name), amount)
	})
}

func (v value) quantity(name corev1.ResourceName) resource.Quantity {
	amount, _ := parsed(v, func(text string) (resource.Quantity, error) { return parseQuantity(name, text) })
	return amount
}

func parseQuantity(name corev1.ResourceName, text string) (amount resource.Quantity, err error) {
	isBytes := name != corev1.ResourceCPU && !isExtended(name)
	fix := "write a number of cores, such as 4, 0.5 or 500m"
	if isBytes {
		fix = "write a size such as 512Mi or 8Gi"
	} else if isExtended(name) {
		fix = "write a whole number"
	}
	compact := strings.ReplaceAll(text, " ", "")
	if !quantityPattern.MatchString(compact) {
		return amount, mistake{quoted(text) + " is not a quantity", fix}
	}
	amount, err = resource.ParseQuantity(compact)
	switch size := amount.AsApproximateFloat64(); {
	case err != nil:
		return amount, mistake{quoted(text) + " is not a quantity", fix}
	case size > math.MaxInt64/1000 || name == corev1.ResourceCPU && size > 10*maxCount:
		return amount, mistake{quoted(text) + " is too large", fix}
	case isBytes && size > 0 && size < mebibyte:
		return amount, mistake{fmt.Sprintf("%s is only %g bytes", quoted(text), size), fix}
	case isExtended(name) && amount.MilliValue()%1000 != 0:
		return amount, mistake{quoted(text) + " is not a whole number", "Kubernetes cannot share out this resource; " + fix}
	}
	return amount, nil
}

// divide rounds down, and stops at the largest replica count.
func divide(total, each resource.Quantity) (whole int, exact bool) {
	dividend, divisor := total.MilliValue(), max(1, each.MilliValue())
	return int(min(dividend/divisor, math.MaxInt32-1)), dividend%divisor == 0
}

func isExtended(name corev1.ResourceName) bool { return strings.Contains(string(name), "/") }

func parsePlainQuantity(text string) (resource.Quantity, error) {
	if quantityPattern.MatchString(text) {
		if amount, err := resource.ParseQuantity(text); err == nil {
			return amount, nil
		}
	}
	return resource.Quantity{}, mistake{quoted(text) + " is not a quantity", "write a size such as 512Mi or 8Gi"}
}
