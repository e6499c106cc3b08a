package testcluster

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// isolatedVariable tells a copy of this program that it is the first process of a new network namespace.
// Its value is the address to listen on there.
const isolatedVariable = "TESTCLUSTER_ISOLATED"

// parentSocket is the first of exec.Cmd.ExtraFiles.
const parentSocket = 3

// This runs before main or TestMain, so that any program that imports the package can be that copy.
func init() {
	if address := os.Getenv(isolatedVariable); address != "" {
		fmt.Fprintln(os.Stderr, becomeIsolated(address, os.Args[1:]))
		os.Exit(1)
	}
}

// startIsolated runs cmd in a network namespace of its own, where nothing outside can reach its ports. All that
// it can reach is one loopback address, whose connections are relayed to the same address here.
func startIsolated(cmd *exec.Cmd, address string) (*Process, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pair[0])
	theirs := os.NewFile(uintptr(pair[1]), "socket")

	self := exec.Command("/proc/self/exe", cmd.Args...)
	self.Dir, self.Env, self.ExtraFiles = cmd.Dir, append(cmd.Environ(), isolatedVariable+"="+address), []*os.File{theirs}
	self.SysProcAttr = isolatedAttributes()
	process, err := StartProcess(self)
	_ = theirs.Close() // the child has its own copy
	if err != nil {
		return nil, fmt.Errorf("make a network namespace, which needs root or unprivileged user namespaces: %w", err)
	}
	listener, err := receiveListener(pair[0])
	if err != nil {
		process.Kill()
		return nil, fmt.Errorf("isolate %s: %w\n%s", cmd.Path, err, process.Tail(20))
	}
	go relay(listener, address)
	go func() {
		<-process.Exited()
		_ = listener.Close()
	}()
	return process, nil
}

func isolatedAttributes() *syscall.SysProcAttr {
	attributes := childAttributes()
	attributes.Cloneflags = syscall.CLONE_NEWNET
	if os.Geteuid() != 0 {
		attributes.Cloneflags |= syscall.CLONE_NEWUSER
		attributes.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		attributes.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	return attributes
}

// becomeIsolated opens the listener inside the namespace, hands it to the parent, and turns into the program.
func becomeIsolated(address string, args []string) error {
	if err := raiseLoopback(); err != nil {
		return fmt.Errorf("bring up the loopback interface: %w", err)
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	if err := errors.Join(unix.Sendmsg(parentSocket, []byte{0}, unix.UnixRights(int(file.Fd())), nil, 0), file.Close()); err != nil {
		return err
	}
	return syscall.Exec(args[0], args, os.Environ())
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func receiveListener(socket int) (net.Listener, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, size, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:size])
	if err != nil || len(messages) == 0 {
		return nil, errors.Join(errors.New("it sent no listener"), err)
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(descriptors[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}

func relay(listener net.Listener, address string) {
	for {
		inside, err := listener.Accept()
		if err != nil {
			return
		}
		outside, err := net.Dial("tcp", address)
		if err != nil {
			_ = inside.Close()
			continue
		}
		go pipe(inside, outside)
		go pipe(outside, inside)
	}
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from) // either end may hang up
	_ = to.Close()
}
