package auth

import (
	"crypto/x509"
	"fmt"
	"strings"
	"time"
)

const (
	rolePrefix = "plimsoll:"
	// mostRemembered bounds the memory kept for callers, who can be renamed for ever.
	mostRemembered = 4096
)

// verification is the key under which the gate remembers a certificate's caller. A change of authorities makes new keys.
type verification struct {
	certificate string
	authorities *x509.CertPool
}

// identifyCertificate spares a connection's requests from checking the same signatures again.
func (g *Gate) identifyCertificate(chain []*x509.Certificate, now time.Time) (Caller, error) {
	authorities, _ := g.authorities.Get(now)
	key := verification{string(chain[0].Raw), authorities}
	remembered, _ := g.verified.Get(key)
	if caller, known := remembered.(Caller); known && now.Before(caller.expires) {
		return caller, nil
	}
	caller, err := verify(chain, authorities, now)
	if err == nil {
		g.verified.Add(key, caller)
	}
	return caller, err
}

func verify(chain []*x509.Certificate, authorities *x509.CertPool, now time.Time) (Caller, error) {
	leaf, intermediates := chain[0], x509.NewCertPool()
	for _, certificate := range chain[1:] {
		intermediates.AddCert(certificate)
	}
	paths, err := leaf.Verify(x509.VerifyOptions{
		Roots: authorities, Intermediates: intermediates, CurrentTime: now, KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	})
	if err != nil {
		return Caller{}, fmt.Errorf("the client certificate %.64q is refused: %w", leaf.Subject.CommonName, err)
	}
	caller := Caller{Name: "certificate:" + leaf.Subject.CommonName, expires: leaf.NotAfter}
	for _, certificate := range paths[0] {
		if certificate.NotAfter.Before(caller.expires) {
			caller.expires = certificate.NotAfter
		}
	}
	for _, name := range append([]string{leaf.Subject.CommonName}, leaf.Subject.Organization...) {
		if role, marked := strings.CutPrefix(name, rolePrefix); marked {
			caller.Role = max(caller.Role, roles[role])
		}
	}
	return caller, nil
}
