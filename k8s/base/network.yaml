# Nothing reaches a pod but what the policies below allow.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
spec:
  podSelector: {}
  policyTypes: [Ingress]
---
# Anyone may reach the gateway, which wants a token.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: clients
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [gateway]}]
  ingress:
    - ports: [{port: 3000}]
---
# The gateway reaches every service.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-gateway
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [store, auth, search, graph, redis]}]
  ingress:
    - ports: [{port: 7001}, {port: 7002}, {port: 7003}, {port: 7004}, {port: 6379}]
      from:
        - podSelector:
            matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [gateway]}]
---
# Search and graph follow the store.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-followers
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [store]}]
  ingress:
    - ports: [{port: 7001}]
      from:
        - podSelector:
            matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [search, graph]}]
---
# Prometheus scrapes from the namespace `monitoring`.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: metrics
spec:
  podSelector:
    matchExpressions: [{key: app.kubernetes.io/component, operator: In, values: [store, auth, search, graph, gateway]}]
  ingress:
    - ports: [{port: 9090}]
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: monitoring}
