package watch

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOnlyAMissingRightIsAskedAboutLessAndLessOften(t *testing.T) {
	for name, test := range map[string]struct {
		failure  error
		requests int
	}{
		"an outage":       {errors.New("connection refused"), 601},
		"a missing right": {apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", errors.New("no")), 24},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute+time.Millisecond)
			defer cancel()
			w, requests := &Watch{}, 0
			_, err := reconnecting(ctx, w, func() (int, error) {
				requests++
				return 0, test.failure
			})
			assert.ErrorIs(t, err, test.failure)
			assert.ErrorIs(t, w.Problem(), test.failure)
			assert.Equal(t, test.requests, requests, name)
		})
	}
}
