package main

import (
	"os"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

const apiPackage = "plimsoll.v1"

// errorCase is an indented line of an RPC's comment.
var errorCase = regexp.MustCompile(`(?m)^  +`)

func writeAPI(p *page, image string) error {
	data, err := os.ReadFile(image)
	if err != nil {
		return err
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(data, &set); err != nil {
		return err
	}
	files, err := protodesc.NewFiles(&set)
	if err != nil {
		return err
	}
	service, err := files.FindFileByPath("plimsoll/v1/autoscaler.proto")
	if err != nil {
		return err
	}
	p.blockf("# API reference\n\nPackage `%s`. In JSON, field names are in camelCase. [The API](../api.md) shows how to call it.", apiPackage)
	writeService(p, service.Services().Get(0))
	for _, listed := range set.GetFile() {
		if listed.GetPackage() != apiPackage || listed.GetName() == service.Path() {
			continue
		}
		file, err := files.FindFileByPath(listed.GetName())
		if err != nil {
			return err
		}
		p.blockf("## %s", strings.TrimPrefix(file.Path(), "plimsoll/v1/"))
		writeTypes(p, file)
	}
	return nil
}

func commentOf(d protoreflect.Descriptor) string {
	return d.ParentFile().SourceLocations().ByDescriptor(d).LeadingComments
}

// paragraphs keeps a comment's breaks, and makes a list of its indented lines.
func paragraphs(d protoreflect.Descriptor) string {
	var lines []string
	for line := range strings.Lines(errorCase.ReplaceAllString(commentOf(d), "- ")) {
		lines = append(lines, prose(line))
	}
	return strings.Join(lines, "\n")
}

func writeService(p *page, service protoreflect.ServiceDescriptor) {
	p.blockf("## %s\n\n%s", service.Name(), paragraphs(service))
	for i := range service.Methods().Len() {
		method, stream := service.Methods().Get(i), ""
		if method.IsStreamingClient() {
			stream = "a stream of "
		}
		p.blockf("### %s\n\nTakes %s%s and returns %s%s.\n\n%s", method.Name(), stream, typeLink(method.Input()), stream, typeLink(method.Output()), paragraphs(method))
	}
}

// typeHolder is a file or a message.
type typeHolder interface {
	Messages() protoreflect.MessageDescriptors
	Enums() protoreflect.EnumDescriptors
}

func writeTypes(p *page, holder typeHolder) {
	for i := range holder.Messages().Len() {
		if message := holder.Messages().Get(i); !message.IsMapEntry() {
			writeMessage(p, message)
			writeTypes(p, message)
		}
	}
	for i := range holder.Enums().Len() {
		enum := holder.Enums().Get(i)
		p.blockf("### %s\n\n%s", shortName(enum), paragraphs(enum))
		p.table("Value", "Meaning")
		for j := range enum.Values().Len() {
			value := enum.Values().Get(j)
			p.row(code(string(value.Name())), prose(commentOf(value)))
		}
	}
}

func writeMessage(p *page, message protoreflect.MessageDescriptor) {
	p.blockf("### %s\n\n%s", shortName(message), paragraphs(message))
	if message.Fields().Len() > 0 {
		p.table("Field", "Type", "Meaning")
	}
	for i := range message.Fields().Len() {
		field := message.Fields().Get(i)
		meaning := commentOf(field)
		if choice := field.ContainingOneof(); choice != nil && !choice.IsSynthetic() {
			meaning = "One of " + code(string(choice.Name())) + ". " + commentOf(choice) + meaning
		}
		p.row(code(string(field.Name())), fieldType(field), prose(meaning))
	}
}

func fieldType(field protoreflect.FieldDescriptor) string {
	name := field.Kind().String()
	switch {
	case field.IsMap():
		return "map of " + fieldType(field.MapKey()) + " to " + fieldType(field.MapValue())
	case field.Message() != nil:
		name = typeLink(field.Message())
	case field.Enum() != nil:
		name = typeLink(field.Enum())
	}
	switch {
	case field.IsList():
		return "list of " + name
	case field.HasOptionalKeyword():
		return "optional " + name
	default:
		return name
	}
}

func shortName(d protoreflect.Descriptor) string {
	return strings.TrimPrefix(string(d.FullName()), apiPackage+".")
}

func typeLink(d protoreflect.Descriptor) string {
	if d.ParentFile().Package() != apiPackage {
		return string(d.Name())
	}
	return link(shortName(d))
}
