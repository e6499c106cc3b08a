package provisioner

import (
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// ownWriteTTL bounds the trust in a write that the watch never confirms, as when the object is deleted during an outage.
const ownWriteTTL = 30 * time.Second

// An ownWrite stands in for an item until the watch delivers it. Without it, the next pass would write again.
type ownWrite[T item] struct {
	item    T
	deleted bool
	expiry  *time.Timer
}

// wrote takes the API server's answer to a write.
func (w *watcher[T]) wrote(answer runtime.Object) T {
	item := w.trim(answer)
	w.mu.Lock()
	defer w.mu.Unlock()
	if version(item) > w.newest {
		w.remember(&ownWrite[T]{item: item})
	}
	return item
}

func (w *watcher[T]) deleted(item T) {
	w.mu.Lock()
	defer w.mu.Unlock()
	name := cache.MetaObjectToName(item)
	if _, stored, _ := w.informer.GetStore().GetByKey(name.String()); stored || w.ahead[item.group()][name] != nil {
		w.remember(&ownWrite[T]{item: item, deleted: true})
	}
}

func (w *watcher[T]) remember(write *ownWrite[T]) {
	group, name := write.item.group(), cache.MetaObjectToName(write.item)
	w.forget(group, name)
	if w.ahead[group] == nil {
		w.ahead[group] = map[cache.ObjectName]*ownWrite[T]{}
	}
	w.ahead[group][name] = write
	write.expiry = time.AfterFunc(ownWriteTTL, func() {
		w.mu.Lock()
		if w.ahead[group][name] == write {
			w.forget(group, name)
		}
		w.mu.Unlock()
		w.changed(write.item, write.item)
	})
}

func (w *watcher[T]) forget(group string, name cache.ObjectName) {
	if write := w.ahead[group][name]; write != nil {
		write.expiry.Stop()
		delete(w.ahead[group], name)
		if len(w.ahead[group]) == 0 {
			delete(w.ahead, group)
		}
	}
}

// confirm drops an own write that the watch has caught up with.
func (w *watcher[T]) confirm(delivered T, gone bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.newest = max(w.newest, version(delivered))
	name := cache.MetaObjectToName(delivered)
	write := w.ahead[delivered.group()][name]
	if write == nil {
		return
	}
	if gone && write.item.GetUID() == delivered.GetUID() || !write.deleted && version(delivered) >= version(write.item) {
		w.forget(delivered.group(), name)
	}
}

func version(object metav1.Object) uint64 {
	number, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return number
}
