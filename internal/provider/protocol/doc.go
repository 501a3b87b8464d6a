// Package protocol holds the messages of Cluster Autoscaler's external gRPC provider.
package protocol

// Service is the prefix of the protocol's method names.
const Service = "/clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider/"
