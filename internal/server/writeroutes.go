package server

import (
	"net/http"
	"reflect"

	"github.com/forewarm/forewarm/internal/server/api"
)

func holdRoutes() []route {
	request, madeOrRenewed := reflect.TypeFor[api.HoldRequest](), []int{http.StatusCreated, http.StatusOK}
	return []route{
		{
			name: "createHold", method: http.MethodPost, path: poolPath + "/holds", summary: "Ask for capacity; to replace a hold, a Kubernetes token also needs update",
			need: createHold, request: request, answer: by((*server).putHold), success: madeOrRenewed,
		}, {
			name: "putHold", method: http.MethodPut, path: poolPath + "/holds/{id}", summary: "Ask for capacity, or replace and renew a hold",
			need: updateHold, request: request, answer: by((*server).putHold), success: madeOrRenewed,
		}, {
			name: "releaseHold", method: http.MethodDelete, path: poolPath + "/holds/{id}", summary: "End a hold",
			need: deleteHold, answer: by((*server).releaseHold),
		}, {
			name: "notify", method: http.MethodPost, path: "/hooks/alertmanager", summary: "Hold capacity while alerts fire",
			need: createHold, poolsInBody: true, maxBody: maxNotificationBytes, request: reflect.TypeFor[api.Notification](), answer: by((*server).notify),
		},
	}
}

func adminRoutes() []route {
	ttl := []parameter{{"ttl", "Let the change expire after this long, such as 2h."}}
	return []route{
		{
			name: "ensure", method: http.MethodPatch, path: poolPath, summary: "Create a pool, or override its fields with a JSON merge patch",
			need: patchPool, query: ttl, request: reflect.TypeFor[patch](), answer: by((*server).ensure), success: []int{http.StatusOK, http.StatusCreated},
		}, {
			name: "terminate", method: http.MethodDelete, path: poolPath, summary: "Remove a pool that was made through the API",
			need: deletePool, answer: by((*server).terminate), success: []int{http.StatusAccepted},
		}, {
			name: "reset", method: http.MethodDelete, path: poolPath + "/overrides", summary: "Drop overrides",
			need: patchPool, query: []parameter{{"field", "A field, such as hardwareProfile.cpu; may be repeated. The default is all."}}, answer: by((*server).reset),
		}, {
			name: "reconcile", method: http.MethodPost, path: poolPath + "/reconcile", summary: "Decide and apply a pool now",
			need: patchPool, answer: by((*server).reconcile), success: []int{http.StatusOK, http.StatusAccepted},
		}, {
			name: "suspend", method: http.MethodPost, path: poolPath + "/suspend", summary: "Remove a pool's placeholders, whatever asks for them",
			need: patchPool, query: ttl, answer: by((*server).suspend),
		}, {
			name: "resume", method: http.MethodPost, path: poolPath + "/resume", summary: "End a suspension",
			need: patchPool, query: ttl, answer: by((*server).resume),
		}, {
			name: "setCircuitBreaker", method: http.MethodPut, path: poolPath + "/circuit-breaker", summary: "Open or close a pool's circuit breaker",
			need: patchPool, query: ttl, request: reflect.TypeFor[api.BreakerRequest](), answer: by((*server).setBreaker),
		},
	}
}
