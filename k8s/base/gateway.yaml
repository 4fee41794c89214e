# What clients connect to. It keeps nothing.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  labels: {app.kubernetes.io/name: mdhive}
spec:
  selector:
    matchLabels: {app.kubernetes.io/component: gateway}
  template:
    metadata:
      labels: {app.kubernetes.io/component: gateway}
    spec:
      containers:
        - name: main
          image: mdhive
          args:
            - gateway
            - --bind=0.0.0.0:3000
            - --metrics-bind=0.0.0.0:9090
            - --store=store:7001
            - --auth=auth:7002
            - --search=search:7003
            - --graph=graph:7004
            - --redis=redis://redis:6379
            - --operator-token-file=/run/secrets/mdhive/operator-token
            - --public-url=https://mdhive.example.org
          ports:
            - {name: main, containerPort: 3000}
            - {name: metrics, containerPort: 9090}
          readinessProbe: {httpGet: {path: /ready, port: 3000}, periodSeconds: 2, timeoutSeconds: 3}
          livenessProbe: {tcpSocket: {port: 3000}, timeoutSeconds: 5, failureThreshold: 12}
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: operator, mountPath: /run/secrets/mdhive, readOnly: true}
      volumes:
        - name: operator
          secret:
            secretName: mdhive
            items: [{key: operator-token, path: operator-token}]
---
apiVersion: v1
kind: Service
metadata:
  name: gateway
spec:
  selector: {app.kubernetes.io/component: gateway}
  ports:
    - {name: main, port: 3000}
