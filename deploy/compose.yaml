# The five roles and Redis on one machine, with SQLite. docs/operating.md has the commands.
name: mdhive

x-role: &role
  image: mdhive:0.1.0
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  environment:
    MDHIVE_CLUSTER_SECRET: ${MDHIVE_CLUSTER_SECRET:?set it to a long random text}
  volumes: [data:/var/lib/mdhive]

services:
  store:
    <<: *role
    command: store --bind 0.0.0.0:7001
  auth:
    <<: *role
    command: auth --bind 0.0.0.0:7002
  search:
    <<: *role
    command: search --bind 0.0.0.0:7003 --store store:7001
  graph:
    <<: *role
    command: graph --bind 0.0.0.0:7004 --store store:7001
  gateway:
    <<: *role
    command: >-
      gateway --bind 0.0.0.0:3000 --redis redis://redis:6379
      --store store:7001 --auth auth:7002 --search search:7003 --graph graph:7004
    volumes: []
    ports: ["127.0.0.1:3000:3000"]
  redis:
    image: redis:8-alpine
    restart: unless-stopped
    command: [--save, ""]

volumes:
  data:
