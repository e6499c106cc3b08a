package provisioner

import (
	"cmp"
	"regexp"
	"strings"
)

// The labels on a pool's objects and pods.
const (
	LabelPool     = "forewarm.io/pool"
	LabelInstance = "forewarm.io/instance"
	// LabelRole is RolePlaceholder or RoleImageCache.
	LabelRole = "forewarm.io/role"
	// LabelImagesReady is ImagesReady on a cache pod whose node holds the pool's images.
	LabelImagesReady = "c3__warm_images_ready-0"

	RolePlaceholder = "placeholder"
	RoleImageCache  = "image-cache"

	ImagesReady    = "0true0"
	ImagesNotReady = "0false0"
)

// AnnotationHome, on a pool's objects, is the Home of the Owner that keeps them.
const AnnotationHome = annotationPrefix + "home"

// The built-in priority classes.
const (
	PlaceholderClass = "forewarm-placeholder"
	ImageCacheClass  = "forewarm-image-cache"
)

const (
	namePrefix  = "c3pp-"
	cacheSuffix = "-images"

	annotationPrefix = "forewarm.io/"
	// annotationSpecHash, on a cache pod, identifies the template that it came from, the ready label aside.
	annotationSpecHash = annotationPrefix + "spec-hash"
	// annotationTrippedAt, on a DaemonSet, is there while the automatic breaker is open.
	annotationTrippedAt = annotationPrefix + "breaker-tripped-at"
)

var poolName = regexp.MustCompile(`^[a-z0-9]{1,40}$`)

func (s Spec) placeholderName() string { return namePrefix + s.Name }

func (s Spec) cacheName() string { return namePrefix + s.Name + cacheSuffix }

// poolNamed gives the pool that an object of this name would belong to, or "".
func poolNamed(name, suffix string) string {
	pool, prefixed := strings.CutPrefix(name, namePrefix)
	pool, suffixed := strings.CutSuffix(pool, suffix)
	if !prefixed || !suffixed || !poolName.MatchString(pool) {
		return ""
	}
	return pool
}

func (o Owner) instance() string { return cmp.Or(o.Instance, "forewarm") }

func (o Owner) podLabels(pool, role string) map[string]string {
	return map[string]string{LabelInstance: o.instance(), LabelPool: pool, LabelRole: role}
}

func readyLabel(ready bool) string {
	if ready {
		return ImagesReady
	}
	return ImagesNotReady
}
