# Each role's replicas keep apart, and none goes before its successor is ready.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    spec:
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchExpressions: [{key: pod-template-hash, operator: Exists}]
          matchLabelKeys: [app.kubernetes.io/component]
        - topologyKey: topology.kubernetes.io/zone
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchExpressions: [{key: pod-template-hash, operator: Exists}]
          matchLabelKeys: [app.kubernetes.io/component]
