package main

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
)

func writeCommands(p *page, binary string) error {
	p.blockf("# Commands\n\nThis is what `--help` prints. `plimsoll completion --help` shows how to set up a shell.")
	return writeCommand(p, binary, nil)
}

func writeCommand(p *page, binary string, path []string) error {
	output, err := exec.Command(binary, slices.Concat(path, []string{"--help"})...).Output()
	if err != nil {
		return fmt.Errorf("help for %q: %w", path, err)
	}
	help, _, _ := strings.Cut(string(output), "\nUse \"plimsoll")
	p.blockf("## %s\n\n```text\n%s\n```", strings.Join(slices.Concat([]string{"plimsoll"}, path), " "), strings.TrimSpace(help))

	_, listed, _ := strings.Cut(help, "Available Commands:\n")
	listed, _, _ = strings.Cut(listed, "\n\n")
	for line := range strings.Lines(listed) {
		if name := strings.Fields(line)[0]; name != "help" && name != "completion" {
			if err := writeCommand(p, binary, slices.Concat(path, []string{name})); err != nil {
				return err
			}
		}
	}
	return nil
}
