# Tenants, users and tokens. On SQLite it is one replica with a volume.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: auth
  labels: {app.kubernetes.io/name: mdhive}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: auth}
  template:
    metadata:
      labels: {app.kubernetes.io/component: auth}
    spec:
      containers:
        - name: main
          image: mdhive
          args:
            - auth
            - --bind=0.0.0.0:7002
            - --metrics-bind=0.0.0.0:9090
            - --data-dir=/var/lib/mdhive
          ports:
            - {name: main, containerPort: 7002}
            - {name: metrics, containerPort: 9090}
          readinessProbe: {grpc: {port: 7002}, periodSeconds: 2, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 7002}, timeoutSeconds: 5, failureThreshold: 12}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 256Mi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mdhive}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: auth}}
---
apiVersion: v1
kind: Service
metadata:
  name: auth
spec:
  # Headless, so that the name stands for every ready replica.
  clusterIP: None
  selector: {app.kubernetes.io/component: auth}
  ports:
    - {name: main, port: 7002}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: auth
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
