# Every value that must stay in the cluster contains the word "hush". Those that start with "kept" must be sent.
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: default
  uid: pod
  labels: {app: kept-label}
  annotations: {note: hush, kubernetes.io/config.mirror: hush, karpenter.sh/do-not-disrupt: kept-mark}
spec:
  serviceAccountName: hush
  imagePullSecrets: [{name: hush}]
  initContainers: [{name: kept-init, image: hush, args: [hush]}]
  containers:
    - name: kept-container
      image: hush
      command: [hush]
      env: [{name: HUSH, value: hush}]
      envFrom: [{secretRef: {name: hush}}]
      volumeMounts: [{name: hush, mountPath: /hush}]
      readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: hush}]}}
  volumes:
    - {name: hush, secret: {secretName: hush}}
    - {name: kept-host, hostPath: {path: /hush}}
    - {name: inline, csi: {driver: kept-driver, volumeAttributes: {key: hush}, nodePublishSecretRef: {name: hush}}}
    - {name: share, azureFile: {shareName: kept-share, secretName: hush}}
    - {name: scratch, ephemeral: {volumeClaimTemplate: {metadata: {annotations: {a: hush}}, spec: {storageClassName: kept-class}}}}
status:
  message: hush
  containerStatuses: [{name: kept-container, image: hush, imageID: hush, allocatedResources: {cpu: 1}, state: {terminated: {message: hush}}}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: kept-set, namespace: default, annotations: {kubectl.kubernetes.io/last-applied-configuration: hush}}
spec:
  template:
    metadata: {annotations: {note: hush}}
    spec: {containers: [{name: kept-template, image: hush, env: [{name: A, value: hush}]}]}
status:
  conditions: [{type: ReplicaFailure, status: "True", reason: FailedCreate, message: "admission webhook denied image hush: exceeded quota: hush"}]
---
apiVersion: v1
kind: Node
metadata: {name: kept-node, annotations: {note: hush, delay-deletion.cluster-autoscaler.kubernetes.io/kept-delay: hush}}
status: {images: [{names: [hush]}], conditions: [{type: Ready, status: "True", message: hush}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: default, labels: {team: kept-team}, annotations: {note: hush}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data, annotations: {note: hush}}
spec:
  mountOptions: [password=hush]
  csi: {driver: disk, volumeHandle: kept-handle, volumeAttributes: {key: hush}, nodeStageSecretRef: {name: hush}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data, namespace: default, annotations: {note: hush, volume.kubernetes.io/selected-node: kept-selected}}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata: {name: fast}
provisioner: kept-provisioner
parameters: {password: hush}
mountOptions: [hush]
---
apiVersion: storage.k8s.io/v1
kind: VolumeAttachment
metadata: {name: attached}
spec: {attacher: kept-attacher, nodeName: n1, source: {inlineVolumeSpec: {csi: {volumeAttributes: {key: hush}}}}}
status: {attachmentMetadata: {key: hush}}
---
apiVersion: storage.k8s.io/v1
kind: CSINode
metadata: {name: n1, annotations: {note: hush, storage.alpha.kubernetes.io/migrated-plugins: kept-plugin}}
---
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu}
spec: {selectors: [{cel: {expression: kept-expression}}], config: [{opaque: {driver: gpu, parameters: {key: hush}}}]}
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaim
metadata: {name: gpu, namespace: default}
spec: {devices: {requests: [{name: kept-request}], config: [{opaque: {driver: gpu, parameters: {key: hush}}}]}}
status:
  allocation: {devices: {results: [{device: kept-device}], config: [{opaque: {driver: gpu, parameters: {key: hush}}}]}}
  devices: [{device: gpu, data: {key: hush}}]
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: gpu, namespace: default}
spec:
  metadata: {annotations: {note: hush}}
  spec: {devices: {requests: [{name: kept-future}], config: [{opaque: {driver: gpu, parameters: {key: hush}}}]}}
