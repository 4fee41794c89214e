apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mdhive
resources: [namespace.yaml, store.yaml, auth.yaml, search.yaml, graph.yaml, gateway.yaml, redis.yaml, ingress.yaml, network.yaml]
images:
  - {name: mdhive, newTag: 0.1.0}
patches:
  - path: every-pod.yaml
    target: {kind: Deployment}
  - path: every-role.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/name=mdhive}
