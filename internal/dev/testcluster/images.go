package testcluster

import "time"

// An Image says how pulling it goes on a node that does not hold it yet. The zero value arrives at once.
type Image struct {
	PullTime time.Duration
	// Failure is the registry's error. Containers report ErrImagePull, then ImagePullBackOff; the others still start.
	Failure string
	// Hang keeps the pull going, which holds up the whole pod. As on a real node, only an Event names the image.
	Hang bool

	// The rest say how the image behaves as an init container. It exits with 0 at once, unless it is Busy or has an ExitCode.
	Busy     bool
	ExitCode int32
	// Output is the end of its log, which a failure's status quotes.
	Output string
}

// SetImage sets how an image, spelt as in the pod, behaves from now on, also for the pods that wait for it.
func (c *Cluster) SetImage(name string, image Image) {
	k := c.nodes.kubelet
	k.mu.Lock()
	defer k.mu.Unlock()
	k.images[name] = image
	k.revisitAll()
}

// A disk is what one node has of each image.
type disk map[string]*pull

type pull struct {
	began time.Time
	done  bool
}

func (d disk) pull(name string, now time.Time) *pull {
	if d[name] == nil {
		d[name] = &pull{began: now}
	}
	return d[name]
}
