package provisioner

import (
	"fmt"
	"slices"
)

// classDanger says how a cache pod of the pool's own class could evict a real pod, or is "".
func (c *imageCache) classDanger() string {
	found := c.r.classes.List(c.spec.Cache.PriorityClassName)
	if !c.spec.UsesDaemonSet() || len(found) == 0 || !preempts(found[0]) {
		return ""
	}
	own := found[0]
	outranks := func(other *class) bool {
		return other.Value < own.Value && other.Name != c.spec.podClass() && other.Name != PlaceholderClass
	}
	if own.Value <= 0 && !slices.ContainsFunc(c.r.classes.All(), outranks) {
		return ""
	}
	return fmt.Sprintf("PriorityClass %s lacks preemptionPolicy: Never, so a cache pod could evict a real pod. The cache uses %s instead", own.Name, ImageCacheClass)
}

// safeSpec is the pool with a class under which its cache pods evict nothing.
func (c *imageCache) safeSpec() Spec {
	spec := c.spec
	if c.classDanger() != "" {
		spec.Cache.PriorityClassName = ""
	}
	return spec
}
