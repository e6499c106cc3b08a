package daemon

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/reference"
)

const (
	// Room for two changes of each of the most pools that a file may have.
	eventBacklog = 10_000
	// An Event gives way to counts for this long at most.
	eventMaxDelay = 30 * time.Second
)

// events are written once the counts have been. client-go's own recorder competes with
// them, drops what passes 1,000 at once, and silences an object after 25.
type events struct {
	backlog chan *corev1.Event
	log     *slog.Logger
}

// Event implements provisioner.Recorder.
func (e events) Event(object runtime.Object, eventType, reason, message string) {
	subject, err := reference.GetReference(scheme.Scheme, object)
	if err != nil {
		e.log.Warn("an Event was dropped", "reason", reason, "error", err)
		return
	}
	now := metav1.Now()
	event := &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Namespace: subject.Namespace, Name: fmt.Sprintf("%s.%x", subject.Name, now.UnixNano())},
		InvolvedObject: *subject, Type: eventType, Reason: reason, Message: message,
		Source: corev1.EventSource{Component: "forewarm"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}
	select {
	case e.backlog <- event:
	default:
		e.log.Warn("an Event was dropped: too many are waiting", "object", subject.Name, "reason", reason)
	}
}

func (d *Daemon) writeEvents(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-d.events.backlog:
			for d.writer.counts.busy() && time.Since(event.FirstTimestamp.Time) < eventMaxDelay && ctx.Err() == nil {
				sleep(ctx, cachePoll)
			}
			err := d.asLeader(ctx, writeTimeout, func(ctx context.Context) error {
				_, err := d.options.Client.CoreV1().Events(event.Namespace).Create(ctx, event, metav1.CreateOptions{})
				return err
			})
			if err != nil && ctx.Err() == nil {
				d.log.Warn("an Event was not recorded", "object", event.InvolvedObject.Name, "reason", event.Reason, "error", err)
			}
		}
	}
}
