// Package browser drives a headless Chromium over its DevTools pipe.
//
// The tests need a handful of commands. The usual drivers generate code for the whole protocol, which takes longer
// to compile with the race detector than the tests take to run.
package browser

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/test/internal/await"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/process"
)

const patience = 3 * time.Minute

// Tab is the one tab of a browser of its own. One goroutine at a time may use it.
type Tab struct {
	// Requests are the addresses that the page has asked for.
	Requests []string
	// Complaints are uncaught exceptions and what the browser refused to do.
	Complaints []string

	t                 testing.TB
	chromium          *process.Process
	commands, replies *os.File
	reader            *bufio.Reader
	session           string
	lastID            int
	// dropped is set if Chromium has dropped a request since the last navigation began.
	dropped error
}

type params map[string]any

// Open starts Chromium, which is the program that PLIMSOLL_CHROMIUM names or else one on PATH.
func Open(t testing.TB) *Tab {
	t.Helper()
	tab := &Tab{t: t}
	if err := tab.start(); err != nil {
		t.Fatal(err)
	}
	var ids struct{ TargetID, SessionID string }
	tab.call("Target.createTarget", params{"url": "about:blank"}, &ids)
	tab.call("Target.attachToTarget", params{"targetId": ids.TargetID, "flatten": true}, &ids)
	tab.session = ids.SessionID
	for _, domain := range []string{"Log", "Network", "Runtime"} {
		tab.call(domain+".enable", params{}, nil)
	}
	return tab
}

func findChromium() (string, error) {
	if named := os.Getenv("PLIMSOLL_CHROMIUM"); named != "" {
		return exec.LookPath(named)
	}
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("this test needs Chromium: install it, or name the program in PLIMSOLL_CHROMIUM")
}

func (tab *Tab) start() error {
	program, err := findChromium()
	if err != nil {
		return err
	}
	folder, remove, err := process.TempDir("plimsoll-chromium-")
	if err != nil {
		return err
	}
	tab.t.Cleanup(remove)
	cmd := exec.Command(program, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--hide-scrollbars", "--remote-debugging-pipe", "--user-data-dir="+folder)
	if os.Geteuid() == 0 {
		cmd.Args = append(cmd.Args, "--no-sandbox")
	}
	cmd.ExtraFiles = make([]*os.File, 2)
	if cmd.ExtraFiles[0], tab.commands, err = os.Pipe(); err != nil {
		return err
	}
	defer cmd.ExtraFiles[0].Close()
	if tab.replies, cmd.ExtraFiles[1], err = os.Pipe(); err != nil {
		return err
	}
	defer cmd.ExtraFiles[1].Close()
	tab.reader = bufio.NewReader(tab.replies)
	if tab.chromium, err = process.Start(cmd, filepath.Join(folder, "log")); err != nil {
		return err
	}
	tab.t.Cleanup(func() {
		tab.chromium.Kill()
		_, _ = tab.commands.Close(), tab.replies.Close()
	})
	return nil
}

// Visit loads a page with its scripts. It does so again if Chromium drops a request for reasons of its own.
func (tab *Tab) Visit(url string) {
	tab.t.Helper()
	await.Until(tab.t, "the page is loaded", func() error {
		tab.dropped = nil
		var navigation struct{ ErrorText string }
		tab.call("Page.navigate", params{"url": url}, &navigation)
		if navigation.ErrorText == "" {
			await.Equal(tab.t, "the page's state", "complete", func() string { return tab.Eval("document.readyState") })
		} else {
			tab.noteFailure(navigation.ErrorText)
		}
		return tab.dropped
	})
}

// noteFailure logs why a request failed. Chromium drops those under way, and repeats none, when it has
// finished setting up its certificate verifier, which on a busy machine is late, or when the host's network changes.
func (tab *Tab) noteFailure(cause string) {
	tab.t.Logf("a request of the page failed: %s", cause)
	if slices.Contains([]string{"net::ERR_CERT_VERIFIER_CHANGED", "net::ERR_CERT_DATABASE_CHANGED", "net::ERR_NETWORK_CHANGED"}, cause) {
		tab.dropped = errors.New(cause)
	}
}

// Emulate sets the window's size, and the colour scheme, which is "light" or "dark".
func (tab *Tab) Emulate(width, height int, scheme string) {
	tab.call("Emulation.setDeviceMetricsOverride", params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
	tab.call("Emulation.setEmulatedMedia", params{"features": []params{{"name": "prefers-color-scheme", "value": scheme}}}, nil)
}

// Eval returns an expression's value as text, or the exception that it threw.
func (tab *Tab) Eval(expression string) string {
	var reply struct {
		Result struct{ Value, Description string }
	}
	tab.call("Runtime.evaluate", params{"expression": "(async () => String(await (" + expression + ")))()", "awaitPromise": true}, &reply)
	return reply.Result.Value + reply.Result.Description
}

// IgnoreCertificateErrors accepts a server's self-signed certificate.
func (tab *Tab) IgnoreCertificateErrors() {
	tab.call("Security.setIgnoreCertificateErrors", params{"ignore": true}, nil)
}

// AccessibleName returns what a screen reader calls the first element that a selector finds.
func (tab *Tab) AccessibleName(selector string) string {
	var found struct{ Result struct{ ObjectID string } }
	tab.call("Runtime.evaluate", params{"expression": fmt.Sprintf("document.querySelector(%q)", selector)}, &found)
	var tree struct {
		Nodes []struct{ Name struct{ Value string } }
	}
	tab.call("Accessibility.getPartialAXTree", params{"objectId": found.Result.ObjectID, "fetchRelatives": false}, &tree)
	return tree.Nodes[0].Name.Value
}

// Screenshot returns the window as a PNG.
func (tab *Tab) Screenshot() []byte {
	var reply struct{ Data []byte }
	tab.call("Page.captureScreenshot", params{}, &reply)
	return reply.Data
}

func (tab *Tab) call(method string, arguments params, result any) {
	tab.t.Helper()
	tab.lastID++
	command := params{"id": tab.lastID, "method": method, "params": arguments}
	if tab.session != "" {
		command["sessionId"] = tab.session
	}
	data, err := json.Marshal(command)
	if err == nil {
		_, err = tab.commands.Write(append(data, 0))
	}
	if err == nil {
		data, err = tab.awaitReply()
	}
	if err == nil && result != nil {
		err = json.Unmarshal(data, result)
	}
	if err != nil {
		tab.t.Fatalf("%s: %v\n%s", method, err, process.Tail(tab.chromium.Log(), 10))
	}
}

// message is a reply or an event.
type message struct {
	ID     int
	Result json.RawMessage
	Error  json.RawMessage
	Method string
	Params struct {
		Request          struct{ URL string }
		Entry            struct{ Source, Text string }
		ExceptionDetails json.RawMessage
		ErrorText        string
	}
}

func (tab *Tab) awaitReply() (json.RawMessage, error) {
	if err := tab.replies.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	for {
		var m message
		data, err := tab.reader.ReadBytes(0)
		if err == nil {
			err = json.Unmarshal(data[:len(data)-1], &m)
		}
		switch {
		case err != nil:
			return nil, err
		case m.Error != nil:
			return nil, fmt.Errorf("%s", m.Error)
		case m.ID == tab.lastID:
			return m.Result, nil
		case m.Method == "Network.requestWillBeSent":
			tab.Requests = append(tab.Requests, m.Params.Request.URL)
		case m.Method == "Network.loadingFailed":
			tab.noteFailure(m.Params.ErrorText)
		case m.Method == "Runtime.exceptionThrown":
			tab.Complaints = append(tab.Complaints, string(m.Params.ExceptionDetails))
		case m.Method == "Log.entryAdded" && m.Params.Entry.Source == "security":
			tab.Complaints = append(tab.Complaints, m.Params.Entry.Text)
		}
	}
}
