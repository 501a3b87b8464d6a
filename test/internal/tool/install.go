package tool

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// install returns the program's path in the cache, putting it there first if need be.
func (s source) install(ctx context.Context, name string) (string, error) {
	folder, err := s.cacheFolder()
	if err != nil {
		return "", err
	}
	path := filepath.Join(folder, name)
	if exists(path) {
		return path, nil
	}
	return path, Exclusively(folder, func() error {
		if exists(path) {
			return nil
		}
		made, err := s.obtain(ctx, folder, name)
		if err != nil {
			return err
		}
		// The link appears only once the program is whole, so an interrupted install is done again.
		_ = os.Remove(path)
		return os.Symlink(made, path)
	})
}

// cacheFolder is named after the pins, so that changing one installs afresh.
func (s source) cacheFolder() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	pins := fmt.Append(nil, s.conda, s.version, s.linkFlags)
	if s.module != "" {
		requirements, err := os.ReadFile(InRepository(filepath.Join(s.module, "go.mod")))
		if err != nil {
			return "", err
		}
		pins = append(pins, requirements...)
	}
	return filepath.Join(cache, "plimsoll", fmt.Sprintf("%s-%.4x", s.name, sha256.Sum256(pins))), nil
}

func (s source) obtain(ctx context.Context, folder, name string) (string, error) {
	if _, err := exec.LookPath("micromamba"); err == nil && len(s.conda) > 0 {
		prefix := filepath.Join(folder, "conda")
		err := s.fromConda(ctx, prefix)
		if err == nil {
			return filepath.Join(prefix, "bin", name), nil
		}
		// conda-forge does not build every package for every platform.
		fmt.Fprintln(os.Stderr, err)
	}
	if s.module == "" && s.version == "" {
		return "", errors.New("this version comes only from conda-forge, which needs micromamba")
	}
	built := filepath.Join(folder, "go", name)
	return built, s.fromGo(ctx, name, built)
}

func (s source) fromConda(ctx context.Context, prefix string) error {
	done := prefix + ".done"
	if exists(done) {
		return nil
	}
	fmt.Fprintf(os.Stderr, "Installing %s from conda-forge, once.\n", strings.Join(s.conda, ", "))
	if err := os.RemoveAll(prefix); err != nil {
		return err
	}
	create := []string{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}
	if err := run(ctx, "", "micromamba", append(create, s.conda...)...); err != nil {
		return err
	}
	return os.WriteFile(done, nil, 0o600)
}

func (s source) fromGo(ctx context.Context, name, output string) error {
	fmt.Fprintf(os.Stderr, "Building %s with Go, once. This can take minutes.\n", name)
	module := InRepository(s.module)
	if s.module == "" {
		module = filepath.Join(filepath.Dir(output), "module")
		if err := s.pinInModule(ctx, module, s.programs[name]); err != nil {
			return err
		}
	}
	return run(ctx, module, "go", "build", "-buildvcs=false", "-ldflags", "-s -w "+s.linkFlags, "-o", output, s.programs[name])
}

// pinInModule makes a module that depends on the program. Unlike `go install`, that works even if
// the program's own module has replace or exclude directives.
func (s source) pinInModule(ctx context.Context, module, program string) error {
	if err := errors.Join(os.RemoveAll(module), os.MkdirAll(module, 0o750)); err != nil {
		return err
	}
	if err := errors.Join(run(ctx, module, "go", "mod", "init", "pinned"), run(ctx, module, "go", "get", program+"@"+s.version)); err != nil {
		return err
	}
	if len(s.additions) == 0 {
		return nil
	}
	// The module cache is read-only, so the additions go into a copy.
	locate := exec.CommandContext(ctx, "go", "-C", module, "list", "-f", "{{.Module.Path}} {{.Module.Dir}}", program)
	located, err := locate.Output()
	if err != nil {
		return fmt.Errorf("%s: %w", locate, err)
	}
	path, original, _ := strings.Cut(strings.TrimSpace(string(located)), " ")
	err = os.CopyFS(filepath.Join(module, "amended"), os.DirFS(original))
	for file, content := range s.additions {
		err = errors.Join(err, os.WriteFile(filepath.Join(module, "amended", file), []byte(content), 0o600))
	}
	return errors.Join(err, run(ctx, module, "go", "mod", "edit", "-replace", path+"=./amended"))
}

func run(ctx context.Context, folder, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Env = folder, append(os.Environ(), "GOWORK=off")
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

// Exclusively creates the folder and calls do while no other process or goroutine does so for that folder.
func Exclusively(folder string, do func() error) error {
	if err := os.MkdirAll(folder, 0o750); err != nil {
		return err
	}
	lock, err := os.Create(filepath.Join(folder, ".lock"))
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", folder, err)
	}
	return do()
}
