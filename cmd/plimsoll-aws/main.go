// Command plimsoll-aws serves Auto Scaling groups and pools of EC2 instances to a Plimsoll backend.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"strings"

	sdkconfig "github.com/aws/aws-sdk-go-v2/config"

	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/aws"
	"github.com/plimsoll-autoscaler/plimsoll/cloudprovider/sidecar"
)

const help = `Serve Auto Scaling groups, EKS managed node groups and pools of EC2 instances to a Plimsoll backend.

The region and the credentials come from where AWS's own tools find them, such as AWS_REGION,
AWS_PROFILE, EKS Pod Identity or a service account's role.`

func main() {
	config := aws.Config{Tags: map[string]string{}}
	sidecar.Program{
		Name: "plimsoll-aws",
		Help: help,
		Flags: func(flags *flag.FlagSet) {
			flags.StringVar(&config.Cluster, "cluster", "", "scale the groups tagged k8s.io/cluster-autoscaler/enabled and k8s.io/cluster-autoscaler/`name`")
			flags.Func("tag", "a `key[=value]` that the groups must have; repeat it for more", func(tag string) error {
				key, value, _ := strings.Cut(tag, "=")
				if _, repeated := config.Tags[key]; key == "" || repeated {
					return errors.New("each tag needs a key of its own")
				}
				config.Tags[key] = value
				return nil
			})
			flags.Func("pool", "a pool in `YAML`, such as '{name: general, launchTemplate: nodes, subnets: [subnet-1a2b]}'; repeat it for more", func(text string) error {
				pool, err := aws.ParsePool(text)
				config.Pools = append(config.Pools, pool)
				return err
			})
			flags.BoolVar(&config.OnlyPools, "only-pools", false, "leave all Auto Scaling groups alone")
			flags.StringVar(&config.Queue, "queue", "", "the `name` or URL of an SQS queue with notices of interruption and maintenance")
		},
		Open: func(ctx context.Context, log *slog.Logger) (_ cloudprovider.Provider, err error) {
			if config.SDK, err = sdkconfig.LoadDefaultConfig(ctx); err != nil {
				return nil, err
			}
			config.Log = log
			return aws.New(config)
		},
	}.Main()
}
