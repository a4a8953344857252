# One node. start.sh fills in the password.
redpanda:
  data_directory: /var/lib/redpanda/data
  # Developer mode would acknowledge records without syncing them to disk.
  developer_mode: false
  seed_servers: []
  rpc_server: { address: 127.0.0.1, port: 33145 }
  advertised_rpc_api: { address: 127.0.0.1, port: 33145 }
  kafka_api:
    - { name: internal, address: 0.0.0.0, port: 9092, authentication_method: sasl }
  advertised_kafka_api:
    - { name: internal, address: redpanda, port: 9092 }
  admin:
    - { address: 0.0.0.0, port: 9644 }

schema_registry:
  schema_registry_api:
    - { address: 0.0.0.0, port: 8081, authentication_method: http_basic }

schema_registry_client:
  brokers:
    - { address: redpanda, port: 9092 }
  sasl_mechanism: SCRAM-SHA-256
  scram_username: admin
  scram_password: "@ADMIN_PASSWORD@"
