package config

import "github.com/forewarm/forewarm/provisioner"

// poolReader builds one Pool. Later fields depend on earlier ones, such as a floor on the pod selector.
type poolReader struct {
	file *File
	pool Pool
	// These spare the user a second report of one mistake.
	profileFailed, namesRealPods bool
}

func (f *File) readPool(o *object, name string) Pool {
	p := poolReader{file: f, pool: Pool{Name: name, Spec: provisioner.Spec{Name: name}}}
	kind := p.readProfile(o.get("hardwareProfile"))
	p.readRealPods(o)
	p.readNodePool(o)
	p.readPolicy(o)
	p.readLimits(o.get("limits"))
	p.readPlacement(o, kind)
	p.readBackend(o)
	p.fitBackend(o)
	p.readImageCache(o)
	p.readWarmup(o.get("warmup"))
	p.readPodSettings(o)
	o.get("forecast").fields(p.readForecast)
	p.readTriggers(o.get("triggers"))
	p.readMoney(o)
	if p.pool.Spec.Requests == nil && p.pool.Spec.NeedsShape() && !p.profileFailed && !o.get("workload").set() {
		o.get("hardwareProfile").problem("the pool does not say how large a placeholder is",
			"add hardwareProfile: {cpu: 4, memory: 8Gi}, or a workload to follow")
	}
	return p.pool
}
