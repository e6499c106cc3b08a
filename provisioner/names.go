package provisioner

import "cmp"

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

// The built-in priority classes.
const (
	PlaceholderClass = "forewarm-placeholder"
	ImageCacheClass  = "forewarm-image-cache"
)

const (
	namePrefix  = "c3pp-"
	cacheSuffix = "-images"
)

func (s Spec) placeholderName() string { return namePrefix + s.Name }

func (s Spec) cacheName() string { return namePrefix + s.Name + cacheSuffix }

func (o Owner) instance() string { return cmp.Or(o.Instance, "forewarm") }
