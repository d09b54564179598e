# Cerne on PostgreSQL. docs/operations.md says how to start it.
name: cerne

x-cerne: &cerne
  build: .
  restart: unless-stopped
  depends_on:
    postgres:
      condition: service_healthy
  environment:
    CERNE_STORE: postgresql://cerne@postgres/cerne
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    CERNE_KEYS: ${CERNE_KEYS:?such as acme=KEY, with 16 characters or more in the key}
    CERNE_UPSTREAM: ${CERNE_UPSTREAM:-https://api.openai.com/v1}
  volumes:
    - data:/data

services:
  server:
    <<: *cerne
    ports:
      - 127.0.0.1:8686:8686
    stop_grace_period: 610s # just over server.drain_seconds

  worker:
    <<: *cerne
    command: [memory, worker]
    healthcheck:
      disable: true

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: cerne
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes:
      - postgres:/var/lib/postgresql
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, cerne]
      interval: 5s
      retries: 12

volumes:
  data:
  postgres:
