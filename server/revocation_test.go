package server_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/client"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sim"
	"github.com/plimsoll-autoscaler/plimsoll/internal/wire"
	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
	"github.com/plimsoll-autoscaler/plimsoll/server"
)

const damagedCertificate = "-----BEGIN CERTIFICATE-----\nMIIB\n-----END CERTIFICATE-----\n"

func listGroups(t *testing.T, c *client.Client) error {
	t.Helper()
	return errorOf(c.ListNodeGroups(t.Context(), &plimsollv1.ListNodeGroupsRequest{}))
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func TestABadLineKeepsNeitherARevocationNorANewTokenFromTakingEffect(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		const added, mistyped = "secret-of-the-newcomer", "secret-with-a-bad-role"
		rewrite(t, g.tokenFile, operatorToken+",ci,operator\n"+mistyped+",x,raeder\n"+added+",new,reader\nshort,y,reader\n")
		pass(2 * time.Second)
		for token, want := range map[string]wire.Reason{operatorToken: "", added: "", readerToken: wire.Unauthenticated, mistyped: wire.Unauthenticated} {
			wantError(t, listGroups(t, g.connectWith(token, nil)), want, "not known")
		}
		_, metrics, _ := g.get("/metrics", g.authority.trusting(nil), "Bearer "+added)
		if g.log.count("FILE_PARTLY_APPLIED", "line 2: the role", "line 4: the token", "in force: 2") != 1 || g.log.count("secret-") > 0 ||
			!strings.Contains(metrics, `plimsoll_file_valid{file="tokens"} 0`) {
			t.Errorf("the log is:\n%s", &g.log)
		}
	})
}

func TestABackendRestartsWithTheGoodLinesOfItsTokenFile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := &guardedBackend{authority: newAuthority(t)}
		own := g.authority.issueServer(t)
		g.backend = serve(t, newCloud(sim.Faults{}), server.WithTLS(own.certificateFile, own.keyFile), server.WithTokenFile(writeFile(t, "oops\n"+tokenLines)))
		must(t, listGroups(t, g.connectWith(readerToken, nil)))
		if g.log.count("FILE_PARTLY_APPLIED", "line 1") != 1 {
			t.Errorf("the log is:\n%s", &g.log)
		}
	})
}

// The bad line may be the controller's own, and so the reason that there is no plan.
func TestABadLineIsReportedWhileNoControllerIsConnected(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		rewrite(t, g.tokenFile, "oops\n"+tokenLines)
		pass(5 * time.Second)
		reply, err := g.connectWith(readerToken, nil).GetPlan(t.Context(), &plimsollv1.GetPlanRequest{AllowPartial: true})
		must(t, err)
		if warnings := reply.GetReport().GetWarnings(); len(warnings) != 2 || warnings[1].GetCode() != "FILE_PARTLY_APPLIED" {
			t.Errorf("the warnings are %v", warnings)
		}
	})
}

func TestASpoiltFileGrantsNothingUntilItIsMended(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, string){
		"removed":     func(t *testing.T, path string) { must(t, os.Remove(path)) },
		"emptied":     func(t *testing.T, path string) { rewrite(t, path, "") },
		"overwritten": func(t *testing.T, path string) { rewrite(t, path, damagedCertificate) },
	} {
		t.Run(name, func(t *testing.T) {
			withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
				holder := g.authority.issueClient(t, "x", "plimsoll:reader", time.Hour)
				trusted := client.WithCA(writeFile(t, readFile(t, g.authority.certificateFile)))
				for file, c := range map[string]*client.Client{
					g.tokenFile:                 g.connect(trusted, client.WithTokenFile(writeFile(t, readerToken))),
					g.authority.certificateFile: g.connect(trusted, client.WithCertificate(holder.certificateFile, holder.keyFile)),
				} {
					content := readFile(t, file)
					must(t, listGroups(t, c))
					spoil(t, file)
					pass(2 * time.Second)
					wantError(t, listGroups(t, c), wire.Unauthenticated, "")
					rewrite(t, file, content)
					pass(2 * time.Second)
					must(t, listGroups(t, c))
				}
			})
		})
	}
}

func TestADamagedAuthorityIsReportedAndTheOthersCount(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		rewrite(t, g.authority.certificateFile, damagedCertificate+readFile(t, g.authority.certificateFile))
		pass(2 * time.Second)
		must(t, listGroups(t, g.connectWith("", g.authority.issueClient(t, "x", "plimsoll:reader", time.Hour))))
		if g.log.count("FILE_PARTLY_APPLIED", "certificate 1 is damaged", "in force: 1") != 1 {
			t.Errorf("the log is:\n%s", &g.log)
		}
	})
}

func TestAClientStopsTrustingAnAuthorityThatItsFileNoLongerHolds(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		trusted := writeFile(t, readFile(t, g.authority.certificateFile))
		c := g.connect(client.WithCA(trusted), client.WithTokenFile(writeFile(t, readerToken)))
		rewrite(t, trusted, damagedCertificate)
		pass(2 * time.Second)
		if err := listGroups(t, c); err == nil || !strings.Contains(err.Error(), "unknown authority") {
			t.Errorf("got %v", err)
		}
	})
}

func TestRefusalsAreAllCountedAndFewAreLogged(t *testing.T) {
	withGuardedBackend(t, func(t *testing.T, g *guardedBackend) {
		const calls, pages, burst = 300, 20, 10
		stale := g.connectWith(expiredToken, nil)
		for range calls {
			wantError(t, listGroups(t, stale), wire.Unauthenticated, "expired")
		}
		for range pages {
			if code, _, _ := g.get("/", g.authority.trusting(nil), ""); code != http.StatusUnauthorized {
				t.Fatalf("got %d", code)
			}
		}
		g.Client = g.connectWith(readerToken, nil)
		wantError(t, g.scale(3, ""), wire.PermissionDenied, "")
		g.Client = g.connectWith(operatorToken, nil)
		for range calls {
			wantError(t, g.scale(99, ""), wire.SizeOutOfBounds, "")
			must(t, g.scale(3, ""))
		}
		pass(10 * time.Second)

		for _, want := range []struct {
			lines int
			parts []string
		}{
			{burst, []string{"code=Unauthenticated"}},
			{1, []string{fmt.Sprint("reason=UNAUTHENTICATED unlogged=", calls+pages-burst)}},
			{1, []string{"caller=token:oncall", "reason=PERMISSION_DENIED"}},
			{burst, []string{"target=99"}},
			{1, []string{fmt.Sprint("reason=SIZE_OUT_OF_BOUNDS unlogged=", calls-burst)}},
			{calls, []string{"target=3", "code=OK"}},
		} {
			if got := g.log.count(append(want.parts, "msg=audit")...); got != want.lines {
				t.Errorf("%d audit lines have %v, want %d", got, want.parts, want.lines)
			}
		}
		_, metrics, _ := g.get("/metrics", g.authority.trusting(nil), "Bearer "+readerToken)
		if want := fmt.Sprintln(`plimsoll_refusals_total{reason="UNAUTHENTICATED"}`, calls+pages); !strings.Contains(metrics, want) {
			t.Errorf("the metrics lack %s", want)
		}
	})
}
