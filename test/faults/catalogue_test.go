package faults

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/test/internal/plimsoll"
)

// A fault lasts from inject until heal, which leaves one backend and one controller running.
type fault struct {
	name string
	// needsWrite makes the fault strike as a write arrives, since it would pass unnoticed without one.
	needsWrite bool
	inject     func(*rig) (heal func())
}

// Long enough for several plans to be made on the stale reads.
const readLag = 1500 * time.Millisecond

var catalogue = []fault{
	{name: "the backend is killed", inject: killBackend},
	{name: "the controller is killed", inject: killController},
	{name: "both halves are killed", inject: together(killBackend, killController)},
	{name: "both halves are upgraded", inject: upgrade},
	{name: "the stream is cut", inject: cutStream},
	{name: "the leader freezes and another takes over", inject: freezeLeader},
	{name: "a second controller ignores the election", inject: addUnelectedController},
	{name: "a second backend takes the traffic", inject: addBackend},
	{name: "another cluster's controller connects", inject: addForeignController},
	{name: "the cloud times out", needsWrite: true, inject: upsetCloud(sim.Faults{TimesOut: true})},
	{name: "the cloud times out, and acts later", needsWrite: true, inject: delayWrites},
	{name: "the cloud loses replies", needsWrite: true, inject: upsetCloud(sim.Faults{LostReplies: 2})},
	{name: "the cloud lags", needsWrite: true, inject: upsetCloud(sim.Faults{ReadLag: readLag, DeletionDelay: readLag})},
	{
		name: "the cloud lags and loses replies, and the backend is killed", needsWrite: true,
		inject: together(upsetCloud(sim.Faults{ReadLag: readLag, LostReplies: 2}), killBackend),
	},
}

func together(injections ...func(*rig) func()) func(*rig) func() {
	return func(r *rig) func() {
		var heals []func()
		for _, inject := range injections {
			heals = append(heals, inject(r))
		}
		return func() {
			for _, heal := range heals {
				heal()
			}
		}
	}
}

func killBackend(r *rig) func() {
	r.backend.Kill()
	return r.backend.Start
}

func killController(r *rig) func() {
	r.controller.Kill()
	return r.controller.Start
}

func upgrade(r *rig) func() {
	r.signal(r.backend.Daemon, syscall.SIGTERM)
	r.signal(r.controller, syscall.SIGTERM)
	return func() {
		if err := r.backend.Wait(); err != nil {
			r.t.Fatalf("the backend did not shut down well: %v", err)
		}
		_ = r.controller.Wait() // It ends badly if it has just lost its lease.
		r.backend.Start()
		r.controller.Start()
	}
}

func cutStream(r *rig) func() {
	r.service.route("")
	return func() { r.service.route(r.backend.Address) }
}

// freezeLeader wakes the old leader once it has been replaced, while it still believes that it leads.
func freezeLeader(r *rig) func() {
	frozen, holder := r.controller, *r.lease().HolderIdentity
	r.signal(frozen, syscall.SIGSTOP)
	r.controller, r.spareController = r.spareController, frozen
	r.controller.Start()
	return func() {
		r.await("the lease changes hands", func() error {
			if *r.lease().HolderIdentity == holder {
				return errors.New("the frozen controller holds it")
			}
			return nil
		})
		r.awaitSettled()
		r.signal(frozen, syscall.SIGCONT)
		r.await("the old leader steps down", func() error {
			if frozen.Alive() == nil {
				return errors.New("it still runs")
			}
			return nil
		})
	}
}

// addUnelectedController costs the leader its Lease. The leader works on for a moment before it
// ends, so the fault is over only when the Lease is renewed again.
func addUnelectedController(r *rig) func() {
	elected := r.spareController.Args
	r.spareController.Args = append(slices.Clone(elected), "--leader-elect=false")
	defer func() { r.spareController.Args = elected }()
	kill := r.startUntilLogged(r.spareController, "connected to the backend")
	return func() {
		kill()
		killed := time.Now()
		r.await("an elected controller has the Lease again", func() error {
			if r.lease().RenewTime.Time.Before(killed) {
				return errors.New("nobody renews it")
			}
			return nil
		})
	}
}

// addBackend returns to the first backend, whose view of the cloud has aged meanwhile.
func addBackend(r *rig) func() {
	r.spareBackend.Start()
	r.service.route(r.spareBackend.Address)
	return func() {
		r.await("the second backend has a plan", func() error {
			_, err := r.spareBackend.Client.GetPlan(r.t.Context(), &plimsollv1.GetPlanRequest{})
			return err
		})
		r.service.route(r.backend.Address)
		r.awaitSettled()
		r.spareBackend.Kill()
	}
}

// addForeignController shows the backend a cluster without nodes, in which every instance looks lost.
func addForeignController(r *rig) func() {
	return r.startUntilLogged(r.foreignController, "this backend serves cluster")
}

// startUntilLogged starts a daemon. The function that it returns kills it, once this run has logged the text.
func (r *rig) startUntilLogged(daemon *plimsoll.Daemon, text string) func() {
	earlier := 0
	if daemon.Process != nil {
		earlier = len(daemon.Log())
	}
	daemon.Start()
	return func() {
		r.await("the intruder logs "+text, func() error {
			if !strings.Contains(daemon.Log()[earlier:], text) {
				return errors.Join(errors.New("it has not"), daemon.Alive())
			}
			return nil
		})
		daemon.Kill()
	}
}

func upsetCloud(faults sim.Faults) func(*rig) func() {
	return func(r *rig) func() {
		r.cloud.setFaults(faults)
		return func() { r.cloud.setFaults(sim.Faults{}) }
	}
}

func delayWrites(r *rig) func() {
	r.cloud.delaysWrites.Store(true)
	return func() { r.cloud.delaysWrites.Store(false) }
}

func (r *rig) signal(daemon *plimsoll.Daemon, signal syscall.Signal) {
	if err := daemon.Signal(signal); err != nil {
		r.t.Logf("%s had ended already: %v", daemon.Args[0], err)
	}
}
