// Command plimsoll-hetzner serves Hetzner Cloud's servers to a Plimsoll backend.
package main

import (
	"context"
	"flag"
	"log/slog"
	"os"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/hetzner"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sidecar"
)

const help = `Serve pools of Hetzner Cloud servers to a Plimsoll backend.

It takes Cluster Autoscaler's --nodes flags and variables:

  HCLOUD_TOKEN                 a token that may read and write the project
  HCLOUD_CLUSTER_CONFIG        the pools' images and cloud-init, as JSON in base64
  HCLOUD_CLUSTER_CONFIG_FILE   a file of that JSON, in its place
  HCLOUD_CLOUD_INIT            one cloud-init for all pools, in base64, with HCLOUD_IMAGE
  HCLOUD_NETWORK, HCLOUD_FIREWALL, HCLOUD_SSH_KEY   names or IDs
  HCLOUD_PUBLIC_IPV4, HCLOUD_PUBLIC_IPV6            false to leave that address out
  HCLOUD_ENDPOINT              another URL for the API

A pool with several types or locations is a catalogue, from which the backend chooses each server:

  --nodes='0:20:cpx*,ccx23:fsn1,nbg1:workers'
  --nodes='0:20:*:eu-central:workers'`

func main() {
	var nodes []string
	sidecar.Program{
		Name: "plimsoll-hetzner",
		Help: help,
		Flags: func(flags *flag.FlagSet) {
			flags.Func("nodes", "a pool, as `min:max:type:location:name`; repeat it for more", func(pool string) error {
				nodes = append(nodes, pool)
				return nil
			})
		},
		Open: func(_ context.Context, log *slog.Logger) (cloudprovider.Provider, error) {
			config, err := hetzner.ConfigFromEnvironment(nodes, os.Getenv)
			if err != nil {
				return nil, err
			}
			config.Log = log
			return hetzner.New(config)
		},
	}.Main()
}
