# Publishes the tools for looking inside, on loopback only. Redpanda's console shows every
# tenant's calls with no sign-in.
services:
  grafana:
    ports: ["127.0.0.1:3000:3000"]
  prometheus:
    ports: ["127.0.0.1:9090:9090"]
  redpanda-console:
    environment:
      SERVER_LISTENADDRESS: 0.0.0.0
    ports: ["127.0.0.1:8082:8080"]
