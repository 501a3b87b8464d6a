package subject

import (
	"context"
	"testing"

	plimsollv1 "github.com/plimsoll-autoscaler/plimsoll/proto/plimsoll/v1"
)

func listWorkloads(context.Context, *plimsollv1.GetPlanRequest) (*plimsollv1.GetPlanResponse, error) {
	report := &plimsollv1.Report{}
	for _, key := range []string{"Deployment/shop/web", "Deployment/blog/web", "StatefulSet/shop/db", "Job/shop/db", "Rollout/shop/api"} {
		report.Workloads = append(report.Workloads, &plimsollv1.WorkloadReport{Workload: &plimsollv1.Workload{Key: key}})
	}
	return &plimsollv1.GetPlanResponse{Report: report}, nil
}

func TestNamesAsPeopleTypeThem(t *testing.T) {
	for _, c := range []struct {
		kind                  Kind
		namespace, name, want string
	}{
		{Pod, "default", "web-1", "default/web-1"},
		{Pod, "default", "shop/web-1", "shop/web-1"},
		{Node, "", "node/general-1", "general-1"},
		{Group, "", "aws/eu/general", "aws/eu/general"},
		{Workload, "", "api", "Rollout/shop/api"},
		{Workload, "blog", "web", "Deployment/blog/web"},
		{Workload, "", "shop/web", "Deployment/shop/web"},
		{Workload, "shop", "deployment.apps/web", "Deployment/shop/web"},
		{Workload, "", "sts/db", "StatefulSet/shop/db"},
		{Workload, "", "jobs/shop/db", "Job/shop/db"},
		{Workload, "", "web", `"web" could be any of Deployment/shop/web, Deployment/blog/web`},
		{Workload, "blog", "db", `no workload "db" in namespace blog`},
		{Workload, "", "deploy/db", `no workload "deploy/db" in any namespace`},
	} {
		request, _, err := c.kind.Ask(t.Context(), listWorkloads, c.namespace, c.name)
		got := request.GetPod() + request.GetNode() + request.GetGroup() + request.GetWorkload()
		if err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s %q in %q: got %s, want %s", c.kind, c.name, c.namespace, got, c.want)
		}
	}
}

func TestMalformedNamesAreRefused(t *testing.T) {
	for name, kind := range map[string]Kind{"": Node, "a/b/c": Pod, "shop/": Pod, "a/b/c/d": Workload, "/web": Workload} {
		if kind.Check(name) == nil {
			t.Errorf("%s %q was accepted", kind, name)
		}
	}
}
