package api

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func poolPath(pool string, rest ...string) string {
	path := "/api/v1/pools/" + url.PathEscape(pool)
	for _, segment := range rest {
		path += "/" + url.PathEscape(segment)
	}
	return path
}

func ttlQuery(ttl string) url.Values {
	if ttl == "" {
		return nil
	}
	return url.Values{"ttl": {ttl}}
}

// Pools lists the pools that the caller may see.
func (c *Client) Pools(ctx context.Context) (PoolList, error) {
	return send[PoolList](ctx, c, request{method: http.MethodGet, path: "/api/v1/pools"})
}

// Pool returns a pool's settings and status.
func (c *Client) Pool(ctx context.Context, pool string) (Pool, error) {
	return send[Pool](ctx, c, request{method: http.MethodGet, path: poolPath(pool)})
}

// Status returns a pool's status. A fresh one includes every change that any replica has acknowledged.
func (c *Client) Status(ctx context.Context, pool string, fresh bool) (Status, error) {
	return send[Status](ctx, c, request{method: http.MethodGet, path: poolPath(pool, "status"), query: url.Values{"fresh": {strconv.FormatBool(fresh)}}})
}

// Affinity takes the mode hard or soft.
func (c *Client) Affinity(ctx context.Context, pool, mode string) (corev1.Affinity, error) {
	return send[corev1.Affinity](ctx, c, request{method: http.MethodGet, path: poolPath(pool, "affinity"), query: url.Values{"mode": {mode}}})
}

// Hold returns one hold.
func (c *Client) Hold(ctx context.Context, pool, id string) (Hold, error) {
	return send[Hold](ctx, c, request{method: http.MethodGet, path: poolPath(pool, "holds", id)})
}

// PutHold makes or renews a hold. It makes up a missing id itself, so that its own retries are harmless.
func (c *Client) PutHold(ctx context.Context, pool string, hold HoldRequest) (Hold, error) {
	if hold.ID == "" {
		hold.ID = strings.ToLower(rand.Text()[:12])
	}
	body, err := json.Marshal(hold)
	if err != nil {
		return Hold{}, fmt.Errorf("encode the hold: %w", err)
	}
	return sendWithRetries[Hold](ctx, c, request{method: http.MethodPut, path: poolPath(pool, "holds", hold.ID), body: body})
}

// Release ends a hold.
func (c *Client) Release(ctx context.Context, pool, id string) (Release, error) {
	return sendWithRetries[Release](ctx, c, request{method: http.MethodDelete, path: poolPath(pool, "holds", id)})
}

// sendWithRetries bridges the few seconds in which a Service still sends requests to a replica that has gone.
func sendWithRetries[T any](ctx context.Context, c *Client, r request) (T, error) {
	const longestPause = 2 * time.Second
	for pause := longestPause / 8; ; pause *= 2 {
		answer, err := send[T](ctx, c, r)
		if !Transient(err) || pause > longestPause {
			return answer, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return answer, err
		}
	}
}

// Ensure creates a pool or overrides its fields. Here and below, an empty ttl is for good.
func (c *Client) Ensure(ctx context.Context, pool string, patch json.RawMessage, ttl string) (Outcome, error) {
	return send[Outcome](ctx, c, request{method: http.MethodPatch, path: poolPath(pool), query: ttlQuery(ttl), body: patch})
}

// Suspend removes a pool's placeholders.
func (c *Client) Suspend(ctx context.Context, pool, ttl string) (Outcome, error) {
	return send[Outcome](ctx, c, request{method: http.MethodPost, path: poolPath(pool, "suspend"), query: ttlQuery(ttl)})
}

// Resume ends a suspension.
func (c *Client) Resume(ctx context.Context, pool, ttl string) (Outcome, error) {
	return send[Outcome](ctx, c, request{method: http.MethodPost, path: poolPath(pool, "resume"), query: ttlQuery(ttl)})
}

// SetBreaker opens or closes a pool's circuit breaker.
func (c *Client) SetBreaker(ctx context.Context, pool string, enabled bool, ttl string) (Outcome, error) {
	body := fmt.Appendf(nil, `{"enabled": %t}`, enabled)
	return send[Outcome](ctx, c, request{method: http.MethodPut, path: poolPath(pool, "circuit-breaker"), query: ttlQuery(ttl), body: body})
}

// Reset drops the overrides of some fields, or with none given, of all.
func (c *Client) Reset(ctx context.Context, pool string, fields ...string) (Outcome, error) {
	return send[Outcome](ctx, c, request{method: http.MethodDelete, path: poolPath(pool, "overrides"), query: url.Values{"field": fields}})
}

// Terminate removes a pool that was made through the API.
func (c *Client) Terminate(ctx context.Context, pool string) (Outcome, error) {
	return send[Outcome](ctx, c, request{method: http.MethodDelete, path: poolPath(pool)})
}

// Reconcile asks for a pass over a pool.
func (c *Client) Reconcile(ctx context.Context, pool string) (Outcome, error) {
	return send[Outcome](ctx, c, request{method: http.MethodPost, path: poolPath(pool, "reconcile")})
}
