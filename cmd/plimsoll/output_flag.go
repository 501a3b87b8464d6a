package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/display"
)

// outputFlag is -o.
type outputFlag string

const (
	outputText outputFlag = "text"
	outputJSON outputFlag = "json"
	outputYAML outputFlag = "yaml"
)

func (o *outputFlag) register(cmd *cobra.Command) {
	*o = outputText
	cmd.Flags().VarP(o, "output", "o", "text, json or yaml")
	// This fails only for a flag that does not exist.
	_ = cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"text", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

func (o *outputFlag) String() string { return string(*o) }
func (o *outputFlag) Type() string   { return "format" }

func (o *outputFlag) Set(value string) error {
	if *o = outputFlag(value); *o != outputText && *o != outputJSON && *o != outputYAML {
		return errors.New("choose text, json or yaml")
	}
	return nil
}

// print writes the reply, or its words.
func (o *outputFlag) print(w io.Writer, reply proto.Message, words string) (err error) {
	data := []byte(words)
	switch *o {
	case outputJSON:
		data, err = display.JSON(reply)
	case outputYAML:
		data, err = display.YAML(reply)
	}
	if err == nil {
		_, err = w.Write(data)
	}
	return err
}
