package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/forewarm/forewarm/internal/cluster/watch"
	"github.com/forewarm/forewarm/provisioner"
)

var errNewerFormat = errors.New("from a newer Forewarm")

// A Kind says how values of one type are kept in ConfigMaps.
type Kind[T any] struct {
	// Format is the newest that Decode can read. Raise it, with a migration, for a change that an older reader would misread.
	Format   int
	Selector string
	// PageSize is as in watch.Options.
	PageSize int64
	// Key gives what a ConfigMap is found by. It is "" for one that is not of this kind, such as a copy that someone keeps.
	Key func(*corev1.ConfigMap) string
	// Decode gets only data in a format that it can read. With an error, its value is ignored.
	Decode func(key string, data map[string]string) (T, error)

	// Changed, if set, is called in order with what the watch delivers. Before is nil for a new item, and after for a deleted one.
	Changed func(key string, before, after *Item[T])
	// StateChanged, if set, is called when the answer of Problem changes.
	StateChanged func()
}

// An Item is one version of a ConfigMap, decoded. Nothing in it may be changed.
type Item[T any] struct {
	metav1.ObjectMeta
	Key   string
	Value T
	// Err says why the ConfigMap cannot be read. Value is then zero.
	Err error
}

// Read decodes a ConfigMap. Of one that is not of this kind, it keeps only the name and the version.
func (k Kind[T]) Read(configMap *corev1.ConfigMap) *Item[T] {
	item := &Item[T]{Key: k.Key(configMap)}
	if item.Key == "" {
		item.Namespace, item.Name, item.ResourceVersion = configMap.Namespace, configMap.Name, configMap.ResourceVersion
		return item
	}
	item.ObjectMeta, item.ManagedFields = *configMap.ObjectMeta.DeepCopy(), nil
	delete(item.Annotations, corev1.LastAppliedConfigAnnotation) // in a restored backup, it repeats all the data
	switch stored, err := strconv.Atoi(configMap.Data["format"]); {
	case err != nil || stored < 1:
		item.Err = fmt.Errorf("its format is %q", configMap.Data["format"])
	case stored > k.Format:
		item.Err = fmt.Errorf("it has format %d, %w; this one reads up to %d", stored, errNewerFormat, k.Format)
	default:
		var value T
		if value, item.Err = k.Decode(item.Key, configMap.Data); item.Err == nil {
			item.Value = value
		}
	}
	return item
}

// ConfigMaps are those of one kind in one namespace. They are read from a watch, and show this process's writes at once.
type ConfigMaps[T any] struct {
	client typedcorev1.ConfigMapInterface
	cache  *watch.Cache[*Item[T]]
}

// NewConfigMaps is empty until Start. With a nil client, it can be neither started nor written.
func NewConfigMaps[T any](client kubernetes.Interface, namespace string, kind Kind[T]) *ConfigMaps[T] {
	c := &ConfigMaps[T]{}
	options := watch.Options[*corev1.ConfigMap, *Item[T]]{
		Resource: "configmaps", Namespace: namespace, Labels: kind.Selector, PageSize: kind.PageSize, Example: &corev1.ConfigMap{},
		Trim: kind.Read, Group: keyOf[T], StateChanged: kind.StateChanged,
		// What a caller was told is stored must not vanish because the watch is slow.
		KeepWrites: true,
		Changed: func(before, after *Item[T]) {
			if kind.Changed == nil {
				return
			} else if key := keyOf(after); key != "" {
				kind.Changed(key, before, after)
			} else if key := keyOf(before); key != "" {
				kind.Changed(key, before, nil)
			}
		},
	}
	if client != nil {
		c.client, options.Client = client.CoreV1().ConfigMaps(namespace), client.CoreV1().RESTClient()
	}
	c.cache = watch.New(options)
	return c
}

func keyOf[T any](item *Item[T]) string {
	if item == nil {
		return ""
	}
	return item.Key
}

// Start watches until ctx ends.
func (c *ConfigMaps[T]) Start(ctx context.Context) { go c.cache.Run(ctx) }

// Problem says why items may be missing or out of date, and is nil if none can be.
func (c *ConfigMaps[T]) Problem() error { return c.cache.Problem() }

// List gives the items with a key, in no order.
func (c *ConfigMaps[T]) List(key string) []*Item[T] { return c.cache.List(key) }

// Get is List for a kind that has one item to a key. It is nil if there is none.
func (c *ConfigMaps[T]) Get(key string) *Item[T] { return cmp.Or(c.List(key)...) }

// Keys gives each key that has an item, in order.
func (c *ConfigMaps[T]) Keys() []string {
	keys := slices.Compact(slices.Sorted(slices.Values(c.cache.Groups())))
	return slices.DeleteFunc(keys, func(key string) bool { return key == "" || c.Get(key) == nil })
}

// Fetch reads past the watch, and returns the API server's error as it is.
func (c *ConfigMaps[T]) Fetch(ctx context.Context, name string) (*corev1.ConfigMap, *Item[T], error) {
	configMap, err := c.client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, nil, err
	}
	return configMap, c.cache.Wrote(configMap), nil
}

// Swap replaces the version that the ConfigMap names, or creates it if it names none. It returns the API server's error as it is.
func (c *ConfigMaps[T]) Swap(ctx context.Context, configMap *corev1.ConfigMap) (_ *Item[T], err error) {
	if configMap.ResourceVersion == "" {
		configMap, err = c.client.Create(ctx, configMap, metav1.CreateOptions{})
	} else {
		configMap, err = c.client.Update(ctx, configMap, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, err
	}
	return c.cache.Wrote(configMap), nil
}

// Delete fails if the item has changed since it was read, but not if it has gone.
func (c *ConfigMaps[T]) Delete(ctx context.Context, item *Item[T]) error {
	err := c.client.Delete(ctx, item.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: &item.UID, ResourceVersion: &item.ResourceVersion},
	})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete ConfigMap %s: %w", item.Name, err)
	}
	c.cache.Deleted(item)
	return nil
}

// A naming names the ConfigMaps of a role, one for each key. They have no pool label, so that no version takes one for a record.
type naming struct {
	instance, role string
	// field, if set, is where the data has the key. Names then have its digest, so it may hold any character.
	field string
}

func (n naming) labels() labels.Set {
	return labels.Set{provisioner.LabelInstance: n.instance, provisioner.LabelRole: n.role}
}

func (n naming) name(key string) string {
	if n.field != "" {
		key = fmt.Sprintf("%.8x", sha256.Sum256([]byte(key)))
	}
	return n.instance + "-" + n.role + "-" + key
}

func (n naming) key(configMap *corev1.ConfigMap) string {
	key := configMap.Data[n.field]
	if n.field == "" {
		key = strings.TrimPrefix(configMap.Name, n.name(""))
	}
	if configMap.Name != n.name(key) {
		return ""
	}
	return key
}

// byRole are the ConfigMaps of one naming.
type byRole[T any] struct {
	*ConfigMaps[T]
	naming
}

func newByRole[T any](client kubernetes.Interface, namespace string, n naming, kind Kind[T]) byRole[T] {
	kind.Selector, kind.Key = n.labels().String(), n.key
	return byRole[T]{NewConfigMaps(client, namespace, kind), n}
}

// put stores the item of a key. It fails if that has changed since it was last seen, or is from a newer version.
func (r byRole[T]) put(ctx context.Context, key string, data map[string]string) (err error) {
	last := cmp.Or(r.Get(key), &Item[T]{ObjectMeta: metav1.ObjectMeta{Name: r.name(key), Labels: r.labels()}})
	if err = last.Err; !errors.Is(err, errNewerFormat) {
		_, err = r.Swap(ctx, &corev1.ConfigMap{ObjectMeta: *last.DeepCopy(), Data: data})
	}
	if err != nil {
		return fmt.Errorf("write ConfigMap %s: %w", last.Name, err)
	}
	return nil
}
