//go:build node && linux

package node

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/forewarm/forewarm/internal/dev/tools"
)

const (
	nodeName    = "node1"
	nodeAddress = "10.99.0.1"
)

// isolation makes the machine's cgroups and settings read-only, and hides the folders that a node writes to.
const isolation = `
mount --make-rprivate /
mount -t proc proc /proc
for point in /sys/fs/cgroup/* /sys/fs/cgroup; do
	if mountpoint -q "$point"; then mount -o remount,bind,ro "$point"; fi
done
mount --bind /proc/sys /proc/sys
mount --bind /proc/sys/net /proc/sys/net
mount -o remount,bind,ro /proc/sys
for folder in /run /var/log /var/lib; do mount -t tmpfs tmpfs "$folder"; done

# The kubelet insists on these values, so it is shown private files that hold them.
for setting in vm/overcommit_memory=1 kernel/panic=10 kernel/panic_on_oops=1; do
	file=$(mktemp -p /run)
	echo "${setting#*=}" >"$file"
	mount --bind "$file" "/proc/sys/${setting%=*}"
done
mount --make-rshared /

hostname ` + nodeName + `
ip link set lo up
ip link add node0 type veth peer name node1
ip address add ` + nodeAddress + `/24 dev node0
ip link set node0 up
ip link set node1 up
`

func isolate() error {
	if os.Getpid() != 1 {
		return errors.New("unset " + builtVariable + ": it is for the test's own use, inside its namespaces")
	}
	dir, err := tools.Dir()
	if err != nil {
		return err
	}
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasSuffix(strings.ToLower(name), "_proxy") {
			err = errors.Join(err, os.Unsetenv(name))
		}
	}
	// containerd looks for its shim, and the shim for runc, on PATH.
	if err := errors.Join(err, os.Setenv("PATH", filepath.Join(dir, "bin")+":"+os.Getenv("PATH"))); err != nil {
		return err
	}
	if output, err := exec.Command("sh", "-euc", isolation).CombinedOutput(); err != nil {
		return fmt.Errorf("isolate the node: %w\n%s", err, output)
	}
	return os.Setenv("TMPDIR", "/run")
}
