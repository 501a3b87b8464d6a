package tool

import "fmt"

// OldestKubernetes is the oldest version that Plimsoll supports. The chart requires it.
const OldestKubernetes = "1.30"

// A source is one pinned installation, which may hold several programs.
type source struct {
	// name is the installation's folder in the cache.
	name string
	// programs maps each program's name to its main package.
	programs map[string]string
	// conda lists the conda-forge packages that hold the programs, if there are any.
	conda []string
	// module is the folder, relative to the repository, of the Go module that pins the programs.
	module string
	// version pins the programs of a source without a module.
	version string
	// additions are files, by path in the program's module, that it needs to compile with our Go.
	additions map[string]string
	// linkFlags stamps a Go build as its makers do.
	linkFlags string
}

var catalogue = []source{
	{
		name: "kubernetes",
		programs: map[string]string{
			"etcd":                    "go.etcd.io/etcd/server/v3",
			"kube-apiserver":          "k8s.io/kubernetes/cmd/kube-apiserver",
			"kube-controller-manager": "k8s.io/kubernetes/cmd/kube-controller-manager",
			"kube-scheduler":          "k8s.io/kubernetes/cmd/kube-scheduler",
			"kubectl":                 "k8s.io/kubernetes/cmd/kubectl",
		},
		conda:  kubernetesFromConda("1.34"),
		module: "tools/kubernetes",
		linkFlags: "-X k8s.io/component-base/version.gitVersion=v1.37.3" +
			" -X k8s.io/component-base/version.gitMajor=1 -X k8s.io/component-base/version.gitMinor=37",
	},
	{
		name:     "clusterapi",
		programs: map[string]string{"cluster-api-manager": "sigs.k8s.io/cluster-api/core"},
		module:   "tools/clusterapi",
	},
	{
		name:     "kueue",
		programs: map[string]string{"kueue": "sigs.k8s.io/kueue/cmd/kueue"},
		module:   "tools/kueue",
	},
	{
		name: "generators",
		programs: map[string]string{
			"apidiff":            "golang.org/x/exp/cmd/apidiff",
			"controller-gen":     "sigs.k8s.io/controller-tools/cmd/controller-gen",
			"protoc-gen-go":      "google.golang.org/protobuf/cmd/protoc-gen-go",
			"protoc-gen-go-grpc": "google.golang.org/grpc/cmd/protoc-gen-go-grpc",
		},
		module: "tools",
	},
	{
		name:     "buf",
		programs: map[string]string{"buf": "github.com/bufbuild/buf/cmd/buf"},
		conda:    []string{"buf=1.66.0"},
		version:  "v1.66.0",
	},
	{
		name:     "chainsaw",
		programs: map[string]string{"chainsaw": "github.com/kyverno/chainsaw"},
		version:  "v0.2.12",
		// Go 1.26 added a method to the interface through which Chainsaw drives package testing.
		additions: map[string]string{
			"pkg/runner/internal/module_path.go": "package internal\n\nfunc (*TestDeps) ModulePath() string { return \"\" }\n",
		},
	},
	{
		name:     "golangci-lint",
		programs: map[string]string{"golangci-lint": "github.com/golangci/golangci-lint/v2/cmd/golangci-lint"},
		conda:    []string{"golangci-lint=2.12.2"},
		version:  "v2.12.2",
	},
	{
		name:     "grpcurl",
		programs: map[string]string{"grpcurl": "github.com/fullstorydev/grpcurl/cmd/grpcurl"},
		conda:    []string{"grpcurl=1.9.3"},
		version:  "v1.9.3",
	},
	{
		name:     "helm",
		programs: map[string]string{"helm": "helm.sh/helm/v4/cmd/helm"},
		conda:    []string{"kubernetes-helm=4.2.0"},
		version:  "v4.2.0",
	},
	{
		// moto is written in Python, so it has no main package and no Go build.
		name:     "moto",
		programs: map[string]string{"moto_server": "moto"},
		conda:    []string{"moto=5.1.22"},
	},
	{
		// conda-forge's prometheus package leaves promtool out.
		name:     "promtool",
		programs: map[string]string{"promtool": "github.com/prometheus/prometheus/cmd/promtool"},
		version:  "v0.305.0",
	},
}

func kubernetesFromConda(version string) []string {
	return []string{"kubernetes-server=" + version, "kubernetes-client=" + version, "etcd"}
}

// withKubernetes applies PLIMSOLL_KUBERNETES. The default is the newest that conda-forge has, which saves a long build.
func (s source) withKubernetes(choice string) (source, error) {
	switch {
	case s.name != "kubernetes" || choice == "":
	case choice == "oldest":
		s.conda, s.module = kubernetesFromConda(OldestKubernetes), ""
	case choice == "newest":
		s.conda = nil
	default:
		return s, fmt.Errorf("PLIMSOLL_KUBERNETES must be oldest or newest, not %q", choice)
	}
	return s, nil
}
