package store

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/internal/demand/ics"
	"github.com/forewarm/forewarm/provisioner"
	"github.com/forewarm/forewarm/scheduler"
)

const (
	// calendarFormat is the version of a calendar copy's stored form.
	calendarFormat = 1
	calendarRole   = "calendar"
	// MaxCalendarBytes bounds a copy's Occurrences.
	MaxCalendarBytes = 512 << 10
)

// ErrNewerCalendar is a copy that a newer version wrote. It is neither used nor replaced.
var ErrNewerCalendar = errors.New("the stored copy is from a newer Forewarm")

// CalendarCopy is the occurrences of one calendar's document around the present. It holds no URL and no event's text.
type CalendarCopy struct {
	Name string
	// Source is a digest of the document's address and filter, so that a copy is not used for another definition.
	Source string
	// FetchedAt is when the document was read.
	FetchedAt time.Time
	// Span is the time for which the copy is complete.
	Span scheduler.Interval
	// Occurrences comes from ics.Events.EncodeExcerpt.
	Occurrences string

	// A copy that has been read has one of these.
	Excerpt *ics.Excerpt
	Err     error
}

// CalendarCopies keeps each calendar's copy in a ConfigMap. These have no pool label, so that no version takes one for a record.
type CalendarCopies struct {
	client              kubernetes.Interface
	namespace, instance string
	watch               *watch.Watch

	mu sync.Mutex
	// objects is keyed by calendar.
	objects map[string]metav1.ObjectMeta
}

// WatchCalendarCopies calls changed with each copy until ctx ends, and with nil for one that was deleted.
func WatchCalendarCopies(ctx context.Context, client kubernetes.Interface, namespace, instance string, changed func(name string, stored *CalendarCopy)) *CalendarCopies {
	c := &CalendarCopies{client: client, namespace: namespace, instance: instance, objects: map[string]metav1.ObjectMeta{}}
	seen := func(configMap *corev1.ConfigMap, exists bool) {
		name := configMap.Data["calendar"]
		if configMap.Name != c.objectName(name) {
			return // a copy that someone keeps
		}
		var stored *CalendarCopy
		c.mu.Lock()
		if delete(c.objects, name); exists {
			c.objects[name], stored = configMap.ObjectMeta, decodeCalendar(configMap.Data)
		}
		c.mu.Unlock()
		changed(name, stored)
	}
	c.watch = watch.Start(ctx, watch.Options[*corev1.ConfigMap, *corev1.ConfigMap]{
		Client: client.CoreV1().RESTClient(), Resource: "configmaps", Namespace: namespace,
		Labels:  provisioner.LabelInstance + "=" + instance + "," + provisioner.LabelRole + "=" + calendarRole,
		Example: &corev1.ConfigMap{},
		Trim: func(configMap *corev1.ConfigMap) *corev1.ConfigMap {
			configMap.ManagedFields = nil
			return configMap
		},
		Put:    func(configMap *corev1.ConfigMap) { seen(configMap, true) },
		Remove: func(configMap *corev1.ConfigMap) { seen(configMap, false) },
	}).Watch
	return c
}

// Problem says why copies may be missing or out of date, and is nil if none can be.
func (c *CalendarCopies) Problem() error { return c.watch.Problem() }

// objectName uses a digest, because a calendar's name may hold any character.
func (c *CalendarCopies) objectName(calendar string) string {
	return fmt.Sprintf("%s-calendar-%.8x", c.instance, sha256.Sum256([]byte(calendar)))
}

// Names lists the calendars that have a copy.
func (c *CalendarCopies) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.objects))
}

// Put stores a copy. It fails if the one that the watch last showed has changed since.
func (c *CalendarCopies) Put(ctx context.Context, stored CalendarCopy) error {
	c.mu.Lock()
	meta, exists := c.objects[stored.Name]
	c.mu.Unlock()
	configMap := &corev1.ConfigMap{ObjectMeta: *meta.DeepCopy(), Data: encodeCalendar(stored)}
	configMap.Name = c.objectName(stored.Name)
	configMap.Labels = map[string]string{provisioner.LabelInstance: c.instance, provisioner.LabelRole: calendarRole}
	maps.Copy(configMap.Labels, meta.Labels)

	configMaps := c.client.CoreV1().ConfigMaps(c.namespace)
	var err error
	if !exists {
		_, err = configMaps.Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		_, err = configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("write ConfigMap %s: %w", configMap.Name, err)
	}
	return nil
}

// Delete removes a calendar's copy.
func (c *CalendarCopies) Delete(ctx context.Context, name string) error {
	err := c.client.CoreV1().ConfigMaps(c.namespace).Delete(ctx, c.objectName(name), metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete ConfigMap %s: %w", c.objectName(name), err)
	}
	return nil
}

func encodeCalendar(stored CalendarCopy) map[string]string {
	text := func(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
	return map[string]string{
		"format": strconv.Itoa(calendarFormat), "calendar": stored.Name, "source": stored.Source,
		"fetchedAt": text(stored.FetchedAt), "from": text(stored.Span.Start), "until": text(stored.Span.End), "occurrences": stored.Occurrences,
	}
}

func decodeCalendar(data map[string]string) *CalendarCopy {
	stored := &CalendarCopy{Name: data["calendar"], Source: data["source"], Occurrences: data["occurrences"]}
	format, formatErr := strconv.Atoi(data["format"])
	if formatErr == nil && format > calendarFormat {
		stored.Err = ErrNewerCalendar
		return stored
	}
	excerpt, excerptErr := ics.DecodeExcerpt([]byte(stored.Occurrences))
	if err := errors.Join(
		formatErr, excerptErr, stored.FetchedAt.UnmarshalText([]byte(data["fetchedAt"])),
		stored.Span.Start.UnmarshalText([]byte(data["from"])), stored.Span.End.UnmarshalText([]byte(data["until"])),
	); err != nil {
		stored.Err = fmt.Errorf("the stored copy cannot be read: %w", err)
	} else {
		stored.Excerpt = excerpt
	}
	return stored
}
