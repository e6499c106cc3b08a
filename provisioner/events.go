package provisioner

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/forewarm/forewarm/internal/cluster"
	"github.com/forewarm/forewarm/internal/cluster/watch"
)

// eventFields leaves out the bulk of a namespace's Events. A selector cannot say "or", so it cannot name the wanted ones.
const eventFields = "involvedObject.kind!=ReplicaSet,involvedObject.kind!=Deployment,involvedObject.kind!=Job," +
	"reason!=Scheduled,reason!=FailedScheduling,reason!=Preempted,reason!=Created,reason!=Started,reason!=Killing," +
	"reason!=Unhealthy,reason!=BackOff,reason!=SuccessfulDelete"

// An event is what is kept of an Event about an image cache. Only Events name a hanging pull, or say why a DaemonSet has no pods.
// Of an Event about a placeholder, only its subject and nodeIsComing are kept.
type event struct {
	metav1.ObjectMeta
	stem      string
	about     string // a UID
	container string
	reason    string
	message   string
	warning   bool
	at        time.Time
	// nodeIsComing marks a FailedScheduling from Karpenter which only says that the pod's node is still booting.
	nodeIsComing bool
}

// refusalFields select the Events by which Karpenter and Cluster Autoscaler say that they launch no node for a pod.
var refusalFields = []string{"source=karpenter,reason=FailedScheduling", "reason=NotTriggerScaleUp"}

// eventCache watches some of a namespace's Events, from the first time that they are asked for.
// Events only add detail, so a failing watch is no problem.
func (r *Reconciler) eventCache(namespace, fields string) *watch.Cache[*event] {
	key := [2]string{namespace, fields}
	events, watched := r.events.Load(key)
	if !watched {
		fresh := watch.New(watch.Options[*corev1.Event, *event]{
			Resource: "Events", Source: watch.From(r.options.Client.CoreV1().Events(namespace), r.options.Client), Fields: fields,
			Example: &corev1.Event{}, Trim: trimEvent, Group: func(e *event) string { return e.about },
			Changed: func(before, after *event) { r.wakeStem(cmp.Or(after, before).stem) }, StateChanged: r.wakeAll,
		})
		if events, watched = r.events.LoadOrStore(key, fresh); !watched {
			go r.runLater(fresh.Run)
		}
	}
	return events.(*watch.Cache[*event])
}

// eventsAbout takes a cache pod, a warm-up pod or their DaemonSet.
func (r *Reconciler) eventsAbout(subject metav1.Object) []*event {
	return r.eventCache(subject.GetNamespace(), eventFields).List(string(subject.GetUID()))
}

// lastRefusal quotes a DaemonSet's last attempt to create a pod if that failed, or is "".
func (r *Reconciler) lastRefusal(daemonSet *object) string {
	last := latest(r.eventsAbout(daemonSet), func(e *event) bool { return e.reason == "FailedCreate" || e.reason == "SuccessfulCreate" })
	if last == nil || !last.warning {
		return ""
	}
	return last.message
}

// launchRefused reports whether an autoscaler has said that it launches no node for a placeholder.
func (r *Reconciler) launchRefused(p *cluster.Pod) (refused, known bool) {
	known = true
	for _, fields := range refusalFields {
		events := r.eventCache(p.Namespace, fields)
		known = known && !errors.Is(events.Problem(), watch.ErrLoading)
		refused = refused || slices.ContainsFunc(events.List(string(p.UID)), func(e *event) bool { return !e.nodeIsComing })
	}
	return refused, known
}

func trimEvent(live *corev1.Event) *event {
	e := &event{ObjectMeta: cluster.Identity(live)}
	name := live.InvolvedObject.Name
	if dash := strings.LastIndex(name, "-"); live.InvolvedObject.Kind == "Pod" && dash > 0 {
		name = name[:dash]
	}
	if stem(name) == "" {
		return e
	}
	e.about, e.nodeIsComing = string(live.InvolvedObject.UID), strings.Contains(live.Message, "would schedule against")
	if name == withoutSuffix(name) && live.InvolvedObject.Kind != kindDaemonSet {
		return e
	}
	e.stem, e.reason, e.message = stem(name), live.Reason, live.Message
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
	return slices.MaxFunc(events, func(a, b *event) int {
		return cmp.Or(a.at.Compare(b.at), cmp.Compare(watch.Version(a), watch.Version(b)))
	})
}
