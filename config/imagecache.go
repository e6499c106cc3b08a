package config

import (
	"fmt"
	"time"

	"k8s.io/utils/ptr"
)

const (
	maxImages                 = 100
	defaultAutoBreakerPercent = 50
)

func (p *poolReader) readImageCache(o *object) {
	cache := &p.pool.Spec.Cache
	if cache.Images = o.get("images").words(value.image); len(cache.Images) > maxImages {
		o.get("images").problem(fmt.Sprintf("has %d items", len(cache.Images)), fmt.Sprintf("keep at most %d", maxImages))
	}
	cache.IdleImage = o.get("imagePullerImageUrl").image()
	cache.OnPlaceholders = o.get("imageCacheOnPausePods").flag()
	cache.DisableDaemonSet = o.get("disableDaemonSetImageCache").flag()
	cache.DegradedAfter = o.get("degradedAfter").duration(10*time.Minute, time.Second, week)
	cache.BreakerOpen = o.get("circuitBreakerEnabled").flag()
	if interval := o.get("imageRefreshInterval"); !interval.switchedOff() {
		if cache.RefreshInterval = interval.duration(0, 0, year); cache.RefreshInterval > 0 && cache.RefreshInterval < time.Second {
			interval.problem("is shorter than a second", "write a duration such as 6h, or off")
		}
	}
	breaker := o.get("autoCircuitBreaker")
	if !breaker.is(mapNode) {
		if breaker.flag() {
			cache.AutoBreakerPercent = defaultAutoBreakerPercent
		}
		return
	}
	breaker.fields(func(o *object) {
		cache.AutoBreakerPercent = ptr.Deref(o.get("degradedPercent").percent().integer(1, 100), defaultAutoBreakerPercent)
	})
}
