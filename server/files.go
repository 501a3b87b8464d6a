package server

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/config"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reason"
	"github.com/plimsoll-autoscaler/plimsoll/internal/reload"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/auth"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/metrics"
	"github.com/plimsoll-autoscaler/plimsoll/server/internal/session"
)

// files follows the config file, and reports on it and on the files of credentials.
type files struct {
	options
	gate    *auth.Gate
	metrics *metrics.Metrics
	// source is nil without a config file.
	source *reload.Value[*config.File]
	// first is the config at the start, applied the one in force, and seen that of the last look.
	first, applied, seen *config.File

	// mu guards warnings, which reports read while follow runs.
	mu       sync.Mutex
	warnings []*plimsollv1.Reason
}

func openFiles(o options, gate *auth.Gate, metrics *metrics.Metrics) (_ *files, err error) {
	f := &files{options: o, gate: gate, metrics: metrics, first: &config.File{Planning: config.DefaultPlanning()}}
	if o.configFile != "" {
		f.source, err = reload.New(func(contents [][]byte) (*config.File, error) { return config.Parse(contents[0]) }, o.configFile)
		if err != nil {
			return nil, fmt.Errorf("config: %w", err)
		}
		f.first, _ = f.source.Get(time.Now())
	}
	f.applied, f.seen = f.first, f.first
	planning := f.settings().Planning
	return f, planning.Validate()
}

// settings returns the config in force, with the options laid over it.
func (f *files) settings() session.Settings {
	settings := session.Settings{ClusterUID: f.applied.ClusterUID, Planning: f.applied.Planning}
	if f.unneededAfter != nil {
		settings.Planning.UnneededAfter.Duration = *f.unneededAfter
	}
	if f.provisionTimeout != nil {
		settings.Planning.ProvisionTimeout.Duration = *f.provisionTimeout
	}
	return settings
}

func (f *files) follow(ctx context.Context, hub *session.Hub) {
	for f.look(hub); f.source != nil || !f.credentials.Insecure; f.look(hub) {
		select {
		case <-time.After(reload.Interval):
		case <-ctx.Done():
			return
		}
	}
}

func (f *files) look(hub *session.Hub) {
	now := time.Now()
	faults, expiry := f.gate.Inspect(now)
	if !expiry.IsZero() {
		f.metrics.CertificateExpiry.WithLabelValues().Set(float64(expiry.Unix()))
	}
	if f.source != nil {
		faults["config"] = f.reloadConfig(hub, now)
	}
	var warnings []*plimsollv1.Reason
	for _, file := range slices.Sorted(maps.Keys(faults)) {
		valid := 1.0
		if faults[file] != nil {
			valid = 0
			warnings = append(warnings, fileWarning(file).With("error", faults[file].Error()))
		}
		f.metrics.FileValid.WithLabelValues(file).Set(valid)
	}
	if !reflect.DeepEqual(f.first.Providers, f.applied.Providers) {
		warnings = append(warnings, reason.ProvidersChanged.With())
	}
	f.mu.Lock()
	earlier := f.warnings
	f.warnings = warnings
	f.mu.Unlock()
	for _, warning := range warnings {
		if !slices.ContainsFunc(earlier, func(old *plimsollv1.Reason) bool { return old.GetMessage() == warning.GetMessage() }) {
			f.log.Warn(warning.GetMessage(), "code", warning.GetCode())
		}
	}
}

// faults returns the warnings of the last look.
func (f *files) faults() []*plimsollv1.Reason {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.warnings
}

func fileWarning(file string) *reason.Kind {
	if file == auth.TokenFile || file == auth.ClientCAFile {
		return reason.FilePartlyApplied
	}
	return reason.FileNotApplied
}

// reloadConfig applies a content once two looks have seen it. A file that is caught half written
// can be valid, and would put every group in the default mode, which removes nodes.
func (f *files) reloadConfig(hub *session.Hub, now time.Time) error {
	current, err := f.source.Get(now)
	if err != nil {
		f.seen = nil
		return err
	}
	if current == f.seen && current != f.applied {
		f.applied = current
		hub.Configure(f.settings())
		f.log.Info("the config file has been applied", "file", f.configFile)
	}
	f.seen = current
	return nil
}
