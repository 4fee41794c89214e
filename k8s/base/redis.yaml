# Rate-limit buckets only, so nothing is saved. The network policy lets only the gateway in.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/component: redis}
    spec:
      containers:
        - name: main
          image: redis:8-alpine
          args: [--save, "", --maxmemory, 64mb, --maxmemory-policy, volatile-ttl]
          ports:
            - {name: main, containerPort: 6379}
          readinessProbe: {tcpSocket: {port: 6379}}
          livenessProbe: {tcpSocket: {port: 6379}}
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 128Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
spec:
  selector: {app.kubernetes.io/component: redis}
  ports:
    - {name: main, port: 6379}
