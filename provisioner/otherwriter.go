package provisioner

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/condition"
)

// resetWindow is longer than the ten minutes that Flux commonly waits between two runs.
const resetWindow = 15 * time.Minute

// A reset is another writer's change of the replicas.
type reset struct {
	by string
	at time.Time // zero until a Status has seen it
}

// replicaManagers names the field managers that own spec.replicas.
func replicaManagers(live metav1.Object) (managers []string) {
	for _, entry := range live.GetManagedFields() {
		// Other kinds of entry are large, so they are searched and not parsed. The status has replicas of its own.
		if entry.Subresource != "status" && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.Raw, []byte(`"f:replicas"`)) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers
}

// otherWriter is "" if Forewarm set the replicas. Whoever changes a field becomes its only manager.
func otherWriter(live metav1.Object) string {
	managers := replicaManagers(live)
	if slices.Contains(managers, fieldManager) {
		return ""
	}
	return strings.Join(managers, " and ")
}

func (r *Reconciler) noteReset(pool, by string) {
	if h := r.historyOf(pool); h != nil {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.resets = [2]reset{h.resets[1], {by: by}}
	}
}

// reportOtherWriter lets a single edit pass.
func (v *view) reportOtherWriter(status *Status) {
	v.history.mu.Lock()
	defer v.history.mu.Unlock()
	resets := &v.history.resets
	for i := range resets {
		if resets[i].by != "" && resets[i].at.IsZero() {
			resets[i].at = v.now
		}
	}
	if resets[0].by != "" && resets[1].at.Sub(resets[0].at) <= resetWindow && !v.reached(resets[1].at.Add(resetWindow)) {
		status.raise(condition.OtherWriter, fmt.Sprintf(
			"%q keeps changing the pool's replicas, last at %s, and Forewarm keeps putting them back", resets[1].by, resets[1].at.UTC().Format(time.TimeOnly+" MST")))
	}
}
