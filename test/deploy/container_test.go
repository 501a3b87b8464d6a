package deploy

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/cluster"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
)

var imageRoot = flag.String("image-root", "", "folder of the unpacked image, to confine the containers to as its user; needs root")

// wholePod runs every container of one of the chart's pods as a process, with only the environment that the pod gives it.
type wholePod struct {
	t    *testing.T
	spec corev1.PodSpec
	// folder holds the volumes.
	folder     string
	containers map[string]*plimsoll.Daemon
	// addresses holds the loopback address of each named port.
	addresses map[string]string
}

func newWholePod(t *testing.T, c *cluster.Cluster, component string) *wholePod {
	var pods corev1.PodList
	err := c.Objects.List(t.Context(), &pods, client.MatchingLabels{"app.kubernetes.io/component": component})
	if err != nil || len(pods.Items) == 0 {
		t.Fatalf("no %s pod: %v", component, err)
	}
	// The path of a socket must be short, which that of a test's own folder is not.
	folder, err := os.MkdirTemp(*imageRoot, "pod") //nolint:usetesting // See above.
	if err = errors.Join(err, os.Chmod(folder, 0o755)); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(folder) })
	p := &wholePod{t: t, spec: pods.Items[0].Spec, folder: folder, containers: map[string]*plimsoll.Daemon{}, addresses: map[string]string{}}
	var moves []string
	for _, container := range p.spec.Containers {
		for _, mount := range container.VolumeMounts {
			moves = append(moves, mount.MountPath+"/", p.path(mount.Name)+"/")
		}
		for _, port := range container.Ports {
			p.addresses[port.Name] = process.FreeAddress()
			moves = append(moves, fmt.Sprint("=:", port.ContainerPort), "="+p.addresses[port.Name])
		}
	}
	mover := strings.NewReplacer(moves...)
	for _, volume := range p.spec.Volumes {
		p.fill(c, volume, mover)
	}
	for _, container := range p.spec.Containers {
		p.containers[container.Name] = p.prepare(c, container, mover)
	}
	return p
}

// path returns where the containers see something in the pod's folder.
func (p *wholePod) path(name string) string {
	return strings.TrimPrefix(filepath.Join(p.folder, name), *imageRoot)
}

// write returns the file's path as the containers see it.
func (p *wholePod) write(name, content string) string {
	file := filepath.Join(p.folder, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(content), 0o644)); err != nil {
		p.t.Fatal(err)
	}
	return p.path(name)
}

func (p *wholePod) fill(c *cluster.Cluster, volume corev1.Volume, mover *strings.Replacer) {
	switch {
	case volume.Secret != nil:
		for name, content := range get[corev1.Secret](p.t, c, volume.Secret.SecretName).Data {
			p.write(path.Join(volume.Name, name), string(content))
		}
	case volume.ConfigMap != nil:
		for name, content := range get[corev1.ConfigMap](p.t, c, volume.ConfigMap.Name).Data {
			p.write(path.Join(volume.Name, name), mover.Replace(content))
		}
	default:
		empty := filepath.Join(p.folder, volume.Name)
		if err := errors.Join(os.Mkdir(empty, 0o777), os.Chmod(empty, 0o777)); err != nil {
			p.t.Fatal(err)
		}
	}
}

func (p *wholePod) prepare(c *cluster.Cluster, container corev1.Container, mover *strings.Replacer) *plimsoll.Daemon {
	d := plimsoll.NewDaemon(p.t, container.Name)
	d.Binary, d.Args = "env", []string{"-i", "GORACE=atexit_sleep_ms=0"}
	for _, source := range container.EnvFrom {
		for name, value := range get[corev1.Secret](p.t, c, source.SecretRef.Name).Data {
			d.Args = append(d.Args, name+"="+string(value))
		}
	}
	for _, variable := range container.Env {
		d.Args = append(d.Args, variable.Name+"="+variable.Value)
	}
	d.Args = append(d.Args, p.command(append(container.Command, "/usr/local/bin/plimsoll")[0])...)
	for _, arg := range container.Args {
		if arg = mover.Replace(arg); strings.Contains(arg, "listen=:") {
			p.t.Fatalf("%s is not among the container's ports", arg)
		}
		d.Args = append(d.Args, arg)
	}
	return d
}

func (p *wholePod) command(program string) []string {
	if *imageRoot == "" {
		return []string{plimsoll.Program(p.t, path.Base(program))}
	}
	chroot, err := exec.LookPath("chroot")
	if err != nil {
		p.t.Fatal(err)
	}
	user := p.spec.SecurityContext
	return []string{chroot, fmt.Sprintf("--userspec=%d:%d", *user.RunAsUser, *user.RunAsGroup), *imageRoot, program}
}

func (p *wholePod) start() {
	for _, container := range p.containers {
		container.Start()
	}
}

func (p *wholePod) kill() {
	for _, container := range p.containers {
		container.Kill()
	}
}
