# What the five roles share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090"}
    spec:
      # The pause lets peers and the ingress notice, and then calls in flight get their 30 seconds.
      terminationGracePeriodSeconds: 45
      containers:
        - name: main
          lifecycle:
            preStop: {sleep: {seconds: 10}}
          env:
            - name: MDHIVE_CLUSTER_SECRET
              valueFrom: {secretKeyRef: {name: mdhive, key: cluster-secret}}
            - name: MDHIVE_CLUSTER_SECRET_PREVIOUS
              valueFrom: {secretKeyRef: {name: mdhive, key: cluster-secret-previous, optional: true}}
