# A receiver and two workers on PostgreSQL and Redis. docs/self-hosting.md says what goes in config/.env.
name: proofpatch

x-proofpatch: &proofpatch
  build: { context: .., dockerfile: config/Dockerfile }
  env_file: .env
  environment:
    PROOFPATCH_DATABASE_URL: postgresql://proofpatch:${POSTGRES_PASSWORD:?set it in config/.env}@postgres/proofpatch
    PROOFPATCH_BROKER_URL: redis://redis
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
  init: true
  restart: unless-stopped

services:
  receiver:
    <<: *proofpatch
    command: serve --host 0.0.0.0 --runs 0
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["home:/var/lib/proofpatch"]

  worker:
    <<: *proofpatch
    command: worker --runs 2
    deploy: { replicas: 2 }
    # Sandboxes are siblings of the worker. Whoever holds this socket controls the machine.
    volumes: ["home:/var/lib/proofpatch", "/var/run/docker.sock:/var/run/docker.sock"]
    group_add: ["${DOCKER_GID:?set it in config/.env to the group of /var/run/docker.sock}"]

  postgres:
    image: postgres:17
    environment: { POSTGRES_USER: proofpatch, POSTGRES_PASSWORD: "${POSTGRES_PASSWORD}" }
    healthcheck: { test: pg_isready --host localhost --username proofpatch, interval: 2s, retries: 30 }
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

  redis:
    image: redis:7
    command: --save "" # it holds nothing that the database does not
    restart: unless-stopped

volumes:
  home:
  postgres:
