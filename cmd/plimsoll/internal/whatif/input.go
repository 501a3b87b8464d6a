package whatif

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

const gzipMagic = "\x1f\x8b"

// input gathers documents, and tells by its content what each one is.
type input struct {
	namespace string
	notes     []string

	saved  *plimsollv1.Snapshot
	groups []*plimsollv1.NodeGroup
	// objects are in the order in which they were read.
	objects []object
	// scalers is keyed by the workload that each targets.
	scalers    map[string]replicaBounds
	passedOver map[string]int
	// uncounted holds the keys of objects that may make pods.
	uncounted []string
	documents int
}

// envelope is enough of a document to tell what it is.
type envelope struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		UID string `json:"uid"`
	} `json:"metadata"`
	Items   present         `json:"items"`
	Cluster present         `json:"cluster"`
	Groups  present         `json:"groups"`
	Version json.RawMessage `json:"version"`
}

// present notes that a key is there, without keeping its value.
type present bool

func (p *present) UnmarshalJSON([]byte) error {
	*p = true
	return nil
}

// read takes in the documents of one file. Errors name the file and the line.
func (in *input) read(name string, data []byte) error {
	if bytes.HasPrefix(data, []byte(gzipMagic)) {
		return fmt.Errorf("%s is compressed: pass it through gunzip", name)
	}
	documents, err := document.Read(data)
	if err == nil {
		err = in.readAll(documents, envelope{})
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	// This is all that a failed command in a pipeline leaves.
	if len(documents) == 0 {
		in.note("Nothing was read from %s, which is empty.", name)
	}
	return nil
}

func (in *input) readAll(documents []document.Document, implied envelope) error {
	for _, d := range documents {
		in.documents++
		if err := in.readOne(d, implied); err != nil {
			return err
		}
	}
	return nil
}

func (in *input) readOne(d document.Document, head envelope) error {
	data, err := d.JSON()
	if err != nil {
		return err
	}
	readable := json.Unmarshal(data, &head) == nil
	switch {
	case readable && strings.HasSuffix(head.Kind, "List") && bool(head.Items):
		return in.readList(d, "items", head)
	case bytes.HasPrefix(data, []byte("[")):
		return in.readList(d, "", head)
	case head.Kind != "":
		return in.readObject(d, data, head)
	case head.APIVersion != "":
		err = errors.New(`the object has no "kind"`)
	case head.Version != nil && bool(head.Cluster || head.Groups):
		err = in.readSnapshot(data)
	case bool(head.Groups):
		err = in.readGroupList(data)
	default:
		err = errors.New("this is not a Kubernetes object, a snapshot or a ListNodeGroups reply")
	}
	if err != nil {
		return fmt.Errorf("line %d: %w", d.Line, err)
	}
	return nil
}

func (in *input) readSnapshot(data []byte) error {
	if in.saved != nil {
		return errors.New("this is a second snapshot; plan for one at a time")
	}
	in.saved = &plimsollv1.Snapshot{}
	if protojson.Unmarshal(data, in.saved) != nil {
		in.note("The snapshot has fields that this release does not know, so the plan may differ from the backend's.")
		if err := decodeMessage(protojson.UnmarshalOptions{DiscardUnknown: true}, data, in.saved); err != nil {
			return err
		}
	}
	return wire.CheckSnapshotVersion(in.saved.GetVersion())
}

func (in *input) readGroupList(data []byte) error {
	reply := &plimsollv1.ListNodeGroupsResponse{}
	if err := decodeMessage(protojson.UnmarshalOptions{}, data, reply); err != nil {
		return err
	}
	in.groups = upsert(in.groups, reply.GetGroups(), (*plimsollv1.NodeGroup).GetId)
	return nil
}

func decodeMessage(options protojson.UnmarshalOptions, data []byte, message proto.Message) error {
	if err := options.Unmarshal(data, message); err != nil {
		return fmt.Errorf("not a valid %s: %w", message.ProtoReflect().Descriptor().Name(), err)
	}
	return nil
}

func (in *input) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(in.notes, text) {
		in.notes = append(in.notes, text)
	}
}

// upsert adds items to a list, in place of those with the same key.
func upsert[T any, K cmp.Ordered](list, items []T, key func(T) K) []T {
	if len(items) == 0 {
		return list
	}
	places := make(map[K]int, len(list))
	for i, item := range list {
		places[key(item)] = i
	}
	for _, item := range items {
		if i, found := places[key(item)]; found {
			list[i] = item
		} else {
			places[key(item)], list = len(list), append(list, item)
		}
	}
	return list
}
