# PostgreSQL in place of SQLite, so that every role can have replicas.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: mdhive
resources: [../base, scaling.yaml]
patches:
  - path: postgres.yaml
    target: {kind: Deployment, name: store|auth}
  - path: spread.yaml
    target: {kind: Deployment, labelSelector: app.kubernetes.io/name=mdhive}
  - target: {kind: PersistentVolumeClaim}
    patch: |
      $patch: delete
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: any}
