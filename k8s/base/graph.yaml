# Links, tags and titles. Its volume is a cache.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: graph
  labels: {app.kubernetes.io/name: mdhive}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: graph}
  template:
    metadata:
      labels: {app.kubernetes.io/component: graph}
    spec:
      containers:
        - name: main
          image: mdhive
          args:
            - graph
            - --bind=0.0.0.0:7004
            - --metrics-bind=0.0.0.0:9090
            - --data-dir=/var/lib/mdhive
            - --store=store:7001
          ports:
            - {name: main, containerPort: 7004}
            - {name: metrics, containerPort: 9090}
          readinessProbe: {grpc: {port: 7004}, periodSeconds: 2, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 7004}, timeoutSeconds: 5, failureThreshold: 12}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mdhive}
      volumes:
        - {name: data, emptyDir: {sizeLimit: 5Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: graph
spec:
  # Headless, so that the name stands for every ready replica.
  clusterIP: None
  selector: {app.kubernetes.io/component: graph}
  ports:
    - {name: main, port: 7004}
