package watch

import (
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/cache"
)

// ownWriteTTL bounds the trust in a write that the watch never confirms, as when the object is deleted during an outage.
const ownWriteTTL = 30 * time.Second

// An ownWrite stands in for an item until the watch delivers it. Without it, the next pass would write again.
type ownWrite[Kept metav1.Object] struct {
	item    Kept
	deleted bool
	expiry  *time.Timer // nil with KeepWrites
}

// hides reports whether another version of the object is from before this write.
func (w *ownWrite[Kept]) hides(other Kept) bool {
	return Version(other) < Version(w.item) || w.deleted && other.GetUID() == w.item.GetUID()
}

// List gives a group's items, in no order.
func (c *Cache[Kept]) List(group string) []Kept {
	c.writesMu.Lock()
	defer c.writesMu.Unlock()
	items := c.Indexed(groupIndex, group)
	for name, write := range c.writes[group] {
		i := slices.IndexFunc(items, func(item Kept) bool { return cache.MetaObjectToName(item) == name })
		switch {
		case write.deleted:
			if i >= 0 && write.hides(items[i]) {
				items = slices.Delete(items, i, i+1)
			}
		case i < 0:
			items = append(items, write.item)
		case write.hides(items[i]):
			items[i] = write.item
		}
	}
	return items
}

// Groups may name a group twice, and name one that is empty.
func (c *Cache[Kept]) Groups() []string {
	c.writesMu.Lock()
	defer c.writesMu.Unlock()
	groups := c.store.ListIndexFuncValues(groupIndex)
	for group := range c.writes {
		groups = append(groups, group)
	}
	return groups
}

// Wrote takes the API server's answer to a write, or to a read past the watch. Answers may come in any order.
func (c *Cache[Kept]) Wrote(answer runtime.Object) Kept {
	item := c.trim(answer)
	c.writesMu.Lock()
	defer c.writesMu.Unlock()
	known := c.writes[c.group(item)][cache.MetaObjectToName(item)]
	if Version(item) > c.newest && (known == nil || !known.hides(item)) {
		c.remember(&ownWrite[Kept]{item: item})
	}
	return item
}

// Deleted takes an object that this process has deleted.
func (c *Cache[Kept]) Deleted(item Kept) {
	c.writesMu.Lock()
	defer c.writesMu.Unlock()
	name := cache.MetaObjectToName(item)
	known := c.writes[c.group(item)][name]
	if known != nil && known.item.GetUID() != item.GetUID() && known.hides(item) {
		return // it has been made again since
	}
	if _, stored, _ := c.store.GetByKey(name.String()); stored || known != nil {
		c.remember(&ownWrite[Kept]{item: item, deleted: true})
	}
}

func (c *Cache[Kept]) remember(write *ownWrite[Kept]) {
	group, name := c.group(write.item), cache.MetaObjectToName(write.item)
	c.forget(group, name)
	if c.writes[group] == nil {
		c.writes[group] = map[cache.ObjectName]*ownWrite[Kept]{}
	}
	c.writes[group][name] = write
	if c.keepWrites {
		return
	}
	write.expiry = time.AfterFunc(ownWriteTTL, func() {
		c.writesMu.Lock()
		if c.writes[group][name] == write {
			c.forget(group, name)
		}
		c.writesMu.Unlock()
		c.notify(write.item, write.item)
	})
}

func (c *Cache[Kept]) forget(group string, name cache.ObjectName) {
	if write := c.writes[group][name]; write != nil {
		if write.expiry != nil {
			write.expiry.Stop()
		}
		delete(c.writes[group], name)
		if len(c.writes[group]) == 0 {
			delete(c.writes, group)
		}
	}
}

// confirm drops an own write that the watch has caught up with.
func (c *Cache[Kept]) confirm(delivered Kept, gone bool) {
	c.writesMu.Lock()
	defer c.writesMu.Unlock()
	c.newest = max(c.newest, Version(delivered))
	name := cache.MetaObjectToName(delivered)
	write := c.writes[c.group(delivered)][name]
	if write == nil {
		return
	}
	if gone && write.item.GetUID() == delivered.GetUID() || !write.hides(delivered) {
		c.forget(c.group(delivered), name)
	}
}

// Version gives the resource version, which orders the changes to one kind of object.
func Version(object metav1.Object) uint64 {
	number, _ := strconv.ParseUint(object.GetResourceVersion(), 10, 64)
	return number
}
