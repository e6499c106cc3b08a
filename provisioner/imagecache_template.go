package provisioner

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/forewarm/forewarm/internal/fit"
)

const (
	imageContainerPrefix = "image-"
	installContainer     = "install-idle"
	idleVolume           = "forewarm-idle"
	idleDir              = "/.forewarm"
	idlePath             = idleDir + "/forewarm-idle"
	// visibleGPUs is the variable by which CUDA images ask NVIDIA's runtime for every GPU of the node.
	visibleGPUs = "NVIDIA_VISIBLE_DEVICES"
)

// A cachedImage is what one container of a cache pod keeps on its node.
type cachedImage struct {
	// reference is "" for the one container of a pool that has only warm-up steps. Its pod carries the ready label.
	reference string
	// asVolume is set for an image that need not be one that can run, such as a model's weights.
	asVolume bool
}

// cached lists each image once.
func (c ImageCache) cached() (images []cachedImage) {
	add := func(references []string, asVolume bool) {
		for _, reference := range references {
			if image := (cachedImage{reference, asVolume}); !slices.Contains(images, image) {
				images = append(images, image)
			}
		}
	}
	add(c.Images, false)
	add(c.VolumeImages, true)
	if images == nil {
		return []cachedImage{{}}
	}
	return images
}

// container identifies an image in a pod even after a webhook has pointed it at a mirror.
func (i cachedImage) container() string {
	sum := sha256.Sum256([]byte(i.reference))
	if i.asVolume {
		return imageContainerPrefix + "volume-" + hex.EncodeToString(sum[:6])
	}
	return imageContainerPrefix + hex.EncodeToString(sum[:6])
}

func (i cachedImage) canMove() bool { return i.reference != "" && !strings.Contains(i.reference, "@") }

func cacheTemplate(owner Owner, spec Spec) corev1.PodTemplateSpec {
	template := nodeTemplate(owner, spec, RoleImageCache)
	addImages(&template.Spec, spec.Cache, true)
	return template
}

// addImages gives each image a running container, which keeps it from the kubelet's garbage collector.
func addImages(pod *corev1.PodSpec, cache ImageCache, refreshed bool) {
	addIdleProgram(pod, cache)
	for _, image := range cache.cached() {
		container, policy := idleContainer(image.container(), cache), corev1.PullIfNotPresent
		if refreshed && cache.RefreshInterval > 0 && image.canMove() {
			policy = corev1.PullAlways
		}
		if image.asVolume {
			source := corev1.VolumeSource{Image: &corev1.ImageVolumeSource{Reference: image.reference, PullPolicy: policy}}
			pod.Volumes = append(pod.Volumes, corev1.Volume{Name: container.Name, VolumeSource: source})
			container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: container.Name, MountPath: "/image", ReadOnly: true})
		} else if image.reference != "" {
			container.Image, container.ImagePullPolicy = image.reference, policy
		}
		pod.Containers = append(pod.Containers, container)
	}
}

// addIdleProgram copies forewarm-idle to where the pod's other containers can run it.
func addIdleProgram(pod *corev1.PodSpec, cache ImageCache) {
	install := restrictedContainer(installContainer, cache.IdleImage, sized(cache.Resources))
	install.Command = []string{"/forewarm-idle", "install", idlePath}
	install.VolumeMounts = []corev1.VolumeMount{{Name: idleVolume, MountPath: idleDir}}
	pod.InitContainers = []corev1.Container{install}
	pod.Volumes = []corev1.Volume{{Name: idleVolume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
}

func idleContainer(name string, cache ImageCache) corev1.Container {
	container := restrictedContainer(name, cache.IdleImage, sized(cache.Resources))
	container.Command = []string{idlePath}
	container.WorkingDir = "/" // the image's own may be closed to podUser
	container.VolumeMounts = []corev1.VolumeMount{{Name: idleVolume, MountPath: idleDir, ReadOnly: true}}
	container.Env = []corev1.EnvVar{{Name: visibleGPUs, Value: "void"}}
	return container
}

// sized writes out every request. CPU and memory that are not named become explicit zeros: left unset, a LimitRange would
// fill them in, and the pod would not fit on a full node.
func sized(written corev1.ResourceRequirements) corev1.ResourceRequirements {
	size := corev1.ResourceRequirements{Requests: corev1.ResourceList{}, Limits: corev1.ResourceList{}}
	maps.Copy(size.Limits, written.Limits.DeepCopy())
	maps.Copy(size.Requests, written.Limits.DeepCopy())
	maps.Copy(size.Requests, written.Requests.DeepCopy())
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if _, named := size.Requests[name]; !named {
			size.Requests[name], size.Limits[name] = resource.Quantity{}, resource.Quantity{}
		}
	}
	return size
}

// cacheOverhead has the requests of the pool's cache pod and warm-up pod, which each of its nodes runs.
func (s Spec) cacheOverhead() (pods []fit.Amounts) {
	if s.UsesDaemonSet() {
		pods = append(pods, fit.AmountsOf(fit.Requests(cacheTemplate(Owner{}, s).Spec)))
	}
	if s.warmsUp() {
		pods = append(pods, fit.AmountsOf(fit.Requests(warmupTemplate(Owner{}, s).Spec)))
	}
	return pods
}
