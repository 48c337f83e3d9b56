# docs/deployment.md shows how to make .env and start this.
name: spendweb

x-spendweb: &spendweb
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 20s
  env_file:
    - compose-defaults.env
    - {path: .env, format: raw}  # As typed: Compose would otherwise read a $ as the start of a variable.
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:-}  # For a database URL without a password.

x-serving: &serving
  <<: *spendweb
  restart: unless-stopped
  depends_on:
    prepare: {condition: service_completed_successfully}
    redis: {condition: service_healthy, required: false}

x-health: &health
  interval: 30s
  timeout: 10s
  start_period: 30s

services:
  postgres:
    image: postgres:18
    profiles: ["${SPENDWEB_DATABASE_URL:+unused}"]  # Not started when .env names another database.
    restart: unless-stopped
    shm_size: 512mb
    command: >-
      postgres -c max_connections=200 -c shared_buffers=1GB -c work_mem=32MB -c temp_buffers=64MB
      -c max_wal_size=4GB -c checkpoint_timeout=15min -c random_page_cost=1.1 -c jit=off
      -c log_min_error_statement=panic -c log_error_verbosity=terse
    environment:
      POSTGRES_USER: spendweb
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP: during its first set-up the image answers on the socket only, and then restarts.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, spendweb]
      interval: 5s
      retries: 20

  # No volume: Postgres holds all the work, so an empty Redis loses nothing.
  redis:
    image: valkey/valkey:8
    profiles: ["${SPENDWEB_REDIS_URL:+unused}"]
    restart: unless-stopped
    command: [valkey-server, --save, "", --appendonly, "no"]
    healthcheck:
      test: [CMD, valkey-cli, ping]
      interval: 5s

  prepare:
    <<: *spendweb
    command: [prepare]
    depends_on:
      postgres: {condition: service_healthy, required: false}

  web:
    <<: *serving
    command: [run, web, --host, 0.0.0.0]
    ports: ["${LISTEN:-127.0.0.1:8000}:8000"]
    healthcheck:
      <<: *health
      test: [CMD, spendweb, health, web]

  grpc:
    <<: *serving
    command: [run, grpc, --host, 0.0.0.0]
    ports: ["${GRPC_LISTEN:-127.0.0.1:4317}:4317"]
    healthcheck:
      <<: *health
      test: [CMD, spendweb, health, grpc]

  uploads-worker:
    <<: *serving
    command: [run, uploads-worker]
    healthcheck:
      <<: *health
      test: [CMD, spendweb, health, uploads-worker]

  jobs-worker:
    <<: *serving
    command: [run, jobs-worker]
    healthcheck:
      <<: *health
      test: [CMD, spendweb, health, jobs-worker]

  scheduler:
    <<: *serving
    command: [run, scheduler]
    healthcheck:
      <<: *health
      test: [CMD, spendweb, health, scheduler]

volumes:
  postgres:
