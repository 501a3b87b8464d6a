package installed

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// pagePath matches the page's own files. The relay acts with the user's credential, so no other path may be put together.
var pagePath = regexp.MustCompile(`^(|api/state|api/savings|assets/[a-z-]+\.[a-z]+)$`)

var pageHeaders = []string{"Content-Type", "Content-Security-Policy", "X-Content-Type-Options"}

// Page relays the backend's status page to a browser on this machine.
// Other users of the machine, and other sites, can reach its port too, so it answers only under a secret path.
type Page struct {
	backend        *Backend
	secret, ticket string
	ticketUsed     atomic.Bool
}

// Page returns a relay with secrets of its own.
func (b *Backend) Page() *Page { return &Page{backend: b, secret: rand.Text(), ticket: rand.Text()} }

// Path is where the page is.
func (p *Page) Path() string { return "/" + p.secret + "/" }

// OneTimePath leads to Path once. It is the one to put on a browser's command line, which all users can read.
func (p *Page) OneTimePath() string { return "/" + p.ticket }

func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Referrer-Policy", "no-referrer")
	w.Header().Set("Cache-Control", "no-store")
	given, path, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	is := func(secret string) bool { return subtle.ConstantTimeCompare([]byte(given), []byte(secret)) == 1 }
	switch {
	case r.Method != http.MethodGet:
		http.Error(w, "the page is read-only", http.StatusMethodNotAllowed)
	case is(p.ticket) && !p.ticketUsed.Swap(true), is(p.secret) && !strings.HasPrefix(r.URL.Path, p.Path()):
		http.Redirect(w, r, p.Path(), http.StatusFound)
	case is(p.secret) && pagePath.MatchString(path):
		p.relay(w, r, "/"+path)
	default:
		http.Error(w, "open the address that plimsoll page printed", http.StatusNotFound)
	}
}

func (p *Page) relay(w http.ResponseWriter, r *http.Request, path string) {
	header, body, code, err := p.backend.get(r.Context(), path, nil)
	switch {
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err):
		http.Error(w, err.Error(), http.StatusForbidden)
	case err != nil:
		http.Error(w, err.Error(), http.StatusBadGateway)
	case code != http.StatusOK:
		http.Error(w, p.backend.refusal(code, body).Error(), code)
	default:
		for _, name := range pageHeaders {
			w.Header()[name] = header.Values(name)
		}
		// A viewer who has left needs no answer.
		_, _ = w.Write(body)
	}
}
