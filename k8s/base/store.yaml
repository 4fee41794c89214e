# Notes and their history. On SQLite it is one replica with a volume.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: store
  labels: {app.kubernetes.io/name: mdhive}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {app.kubernetes.io/component: store}
  template:
    metadata:
      labels: {app.kubernetes.io/component: store}
    spec:
      containers:
        - name: main
          image: mdhive
          args:
            - store
            - --bind=0.0.0.0:7001
            - --metrics-bind=0.0.0.0:9090
            - --data-dir=/var/lib/mdhive
          ports:
            - {name: main, containerPort: 7001}
            - {name: metrics, containerPort: 9090}
          readinessProbe: {grpc: {port: 7001}, periodSeconds: 2, timeoutSeconds: 3}
          livenessProbe: {grpc: {port: 7001}, timeoutSeconds: 5, failureThreshold: 12}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/mdhive}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: store}}
---
apiVersion: v1
kind: Service
metadata:
  name: store
spec:
  # Headless, so that the name stands for every ready replica.
  clusterIP: None
  selector: {app.kubernetes.io/component: store}
  ports:
    - {name: main, port: 7001}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: store
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
