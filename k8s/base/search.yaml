# Full-text search. Its volume is a cache.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  labels: {app.kubernetes.io/name: mdhive}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: search}
  template:
    metadata:
      labels: {app.kubernetes.io/component: search}
    spec:
      containers:
        - name: main
          image: mdhive
          args:
            - search
            - --bind=0.0.0.0:7003
            - --metrics-bind=0.0.0.0:9090
            - --data-dir=/var/lib/mdhive
            - --store=store:7001
          ports:
            - {name: main, containerPort: 7003}
            - {name: metrics, containerPort: 9090}
          readinessProbe: {grpc: {port: 7003}, periodSeconds: 2, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 7003}, timeoutSeconds: 5, failureThreshold: 12}
          resources:
            requests: {cpu: 250m, memory: 384Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mdhive}
      volumes:
        - {name: data, emptyDir: {sizeLimit: 20Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: search
spec:
  # Headless, so that the name stands for every ready replica.
  clusterIP: None
  selector: {app.kubernetes.io/component: search}
  ports:
    - {name: main, port: 7003}
