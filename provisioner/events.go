package provisioner

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// eventFields leaves out the bulk of a namespace's Events. A selector cannot say "or", so it cannot name the wanted ones.
const eventFields = "involvedObject.kind!=ReplicaSet,involvedObject.kind!=Deployment,involvedObject.kind!=Job," +
	"reason!=Scheduled,reason!=FailedScheduling,reason!=Preempted,reason!=Created,reason!=Started,reason!=Killing," +
	"reason!=Unhealthy,reason!=BackOff,reason!=SuccessfulDelete"

// An event is what is kept of an Event about an image cache. Only Events name a hanging pull, or say why a DaemonSet has no pods.
type event struct {
	metav1.ObjectMeta
	pool      string
	about     string // a UID
	container string
	reason    string
	message   string
	warning   bool
	at        time.Time
}

func (e *event) group() string { return e.about }

func trimEvent(object runtime.Object) *event {
	live := object.(*corev1.Event)
	e := &event{ObjectMeta: identity(live)}
	name := live.InvolvedObject.Name
	if dash := strings.LastIndex(name, "-"); live.InvolvedObject.Kind == "Pod" && dash > 0 {
		name = name[:dash]
	}
	if e.pool = poolNamed(name, cacheSuffix); e.pool == "" {
		return e
	}
	e.about, e.reason, e.message = string(live.InvolvedObject.UID), live.Reason, live.Message
	e.warning = live.Type == corev1.EventTypeWarning
	e.at = cmp.Or(live.LastTimestamp.Time, live.CreationTimestamp.Time)
	if _, container, ok := strings.Cut(live.InvolvedObject.FieldPath, "{"); ok {
		e.container = strings.TrimSuffix(container, "}")
	}
	return e
}

// latest gives the newest event that matches, or nil. Timestamps are whole seconds, so the order of storage breaks ties.
func latest(events []*event, matches func(*event) bool) *event {
	events = slices.DeleteFunc(slices.Clone(events), func(e *event) bool { return !matches(e) })
	if len(events) == 0 {
		return nil
	}
	return slices.MaxFunc(events, func(a, b *event) int { return cmp.Or(a.at.Compare(b.at), cmp.Compare(version(a), version(b))) })
}
