package reload

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/plimsoll-autoscaler/plimsoll/internal/document"
)

// KeyPair follows a PEM certificate and its key. While only one has been replaced, the old pair stays in use.
func KeyPair(certificateFile, keyFile string) (*Value[*tls.Certificate], error) {
	if certificateFile == "" || keyFile == "" {
		return nil, errors.New("a certificate and its key must be given together")
	}
	return New(func(contents [][]byte) (*tls.Certificate, error) {
		pair, err := tls.X509KeyPair(document.Text(contents[0]), document.Text(contents[1]))
		return &pair, err
	}, certificateFile, keyFile)
}

// Authorities follows a PEM file of trusted certificates. The pool is never nil, which would trust the system's.
func Authorities(file string) (*Value[*x509.CertPool], error) { return Grants(parseAuthorities, file) }

func parseAuthorities(content []byte) (pool *x509.CertPool, good int, faults []error) {
	const begin = "-----BEGIN CERTIFICATE-----"
	pool = x509.NewCertPool()
	// One at a time, since the pool passes over damaged ones in silence.
	blocks := strings.Split("\n"+string(document.Text(content)), "\n"+begin)[1:]
	for i, block := range blocks {
		if pool.AppendCertsFromPEM([]byte(begin + block)) {
			good++
		} else {
			faults = append(faults, fmt.Errorf("certificate %d is damaged", i+1))
		}
	}
	if len(blocks) == 0 {
		faults = append(faults, errors.New("holds no PEM certificate"))
	}
	return pool, good, faults
}

// ClientTLS follows a client's authorities and certificate, either of which may be left out.
// The function that it returns gives the settings for one handshake.
func ClientTLS(caFile, certificateFile, keyFile string) (_ func() *tls.Config, err error) {
	var (
		authorities *Value[*x509.CertPool]
		pair        *Value[*tls.Certificate]
	)
	if caFile != "" {
		if authorities, err = Authorities(caFile); err != nil {
			return nil, fmt.Errorf("certificate authority: %w", err)
		}
	}
	if certificateFile != "" || keyFile != "" {
		if pair, err = KeyPair(certificateFile, keyFile); err != nil {
			return nil, fmt.Errorf("client certificate: %w", err)
		}
	}
	return func() *tls.Config {
		config := &tls.Config{MinVersion: tls.VersionTLS12}
		if authorities != nil {
			config.RootCAs, _ = authorities.Get(time.Now())
		}
		if pair != nil {
			certificate, _ := pair.Get(time.Now())
			config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return certificate, nil }
		}
		return config
	}, nil
}

// Token follows a file that holds one bearer token.
func Token(file string) (*Value[string], error) {
	return New(func(contents [][]byte) (string, error) {
		token := strings.TrimSpace(string(document.Text(contents[0])))
		if token == "" || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
			return "", errors.New("must hold one token, of printable ASCII without spaces")
		}
		return token, nil
	}, file)
}
