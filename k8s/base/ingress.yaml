# The host here and the gateway's --public-url must agree.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: gateway
spec:
  tls:
    - hosts: [mdhive.example.org]
      secretName: mdhive-tls
  rules:
    - host: mdhive.example.org
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: gateway, port: {name: main}}
