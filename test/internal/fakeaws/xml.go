package fakeaws

import (
	"encoding/xml"
	"strconv"
	"strings"
)

// Element is part of a reply, to read or to change.
type Element struct {
	XMLName  xml.Name
	Text     string     `xml:",chardata"`
	Children []*Element `xml:",any"`
}

func parse(text string) *Element {
	root := &Element{}
	_ = xml.Unmarshal([]byte(text), root)
	return root
}

func (e *Element) String() string {
	text, _ := xml.Marshal(e)
	return string(text)
}

// At follows a path such as "Instances/member" to the first match, and makes what is missing.
func (e *Element) At(path string) *Element {
	name, rest, deeper := strings.Cut(path, "/")
	var found *Element
	for _, child := range e.Children {
		if found == nil && child.XMLName.Local == name {
			found = child
		}
	}
	if found == nil {
		found = &Element{XMLName: xml.Name{Space: e.XMLName.Space, Local: name}}
		e.Children = append(e.Children, found)
	}
	if deeper {
		return found.At(rest)
	}
	return found
}

func (e *Element) Int() int {
	n, _ := strconv.Atoi(e.Text)
	return n
}

func element(name string, children ...*Element) *Element {
	return &Element{XMLName: xml.Name{Local: name}, Children: children}
}

func text(name, content string) *Element {
	return &Element{XMLName: xml.Name{Local: name}, Text: content}
}
