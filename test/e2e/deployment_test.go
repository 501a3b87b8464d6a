package e2e

import "fmt"

// webDeployment is the manifest of the Deployment "web". The pod's spec is entries in YAML's flow style.
func webDeployment(replicas int, pod string) string {
	return fmt.Sprintf(`
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: %d
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {%s}
`, replicas, pod)
}
