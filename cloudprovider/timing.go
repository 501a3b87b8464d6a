package cloudprovider

import "time"

const (
	// DefaultTimeout limits a stock provider's call to its server.
	DefaultTimeout = 10 * time.Second
	// DefaultReadLag is how long a provider's reads are allowed to take to show a change. For that long an order
	// counts as on its way although no read shows it, and a list may lack machines that exist.
	DefaultReadLag = 2 * time.Minute
)

// Timed is a Provider whose calls to its cloud may take longer than DefaultTimeout.
// The server gives each of its methods four times that long.
type Timed interface {
	Timeout() time.Duration
}
