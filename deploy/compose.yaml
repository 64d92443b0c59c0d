# Two servers behind nginx, on PostgreSQL and Valkey. The secrets come from .env here: see docs/deployment.md.
name: afterword

x-server: &server
  build: ..
  restart: unless-stopped
  environment:
    AFTERWORD_DATABASE_URL: postgresql://afterword@postgres/afterword
    PGPASSWORD: ${POSTGRES_PASSWORD:?Put it in deploy/.env}
    AFTERWORD_CACHE_URL: redis://:${VALKEY_PASSWORD:?Put it in deploy/.env}@valkey:6379/0
    AFTERWORD_TOKEN: ${AFTERWORD_TOKEN:?Put it in deploy/.env}
    AFTERWORD_PUBLIC_URL: ${AFTERWORD_PUBLIC_URL:-}
  depends_on:
    postgres: { condition: service_healthy }
    valkey: { condition: service_started }
  stop_grace_period: 45s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  server1:
    <<: *server
    volumes: ["server1:/data"]

  server2:
    <<: *server
    volumes: ["server2:/data"]

  postgres:
    image: pgvector/pgvector:pg18
    restart: unless-stopped
    environment:
      POSTGRES_USER: afterword
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Put it in deploy/.env}
      POSTGRES_INITDB_ARGS: --encoding=UTF8
    # An HNSW index is built in shared memory.
    shm_size: 1gb
    volumes: ["postgres:/var/lib/postgresql"]
    healthcheck:
      # Over TCP: while it sets itself up, it listens only on its socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=afterword]
      interval: 2s
      retries: 60

  valkey:
    image: valkey/valkey:9
    restart: unless-stopped
    command:
      - valkey-server
      - --requirepass
      - ${VALKEY_PASSWORD:?Put it in deploy/.env}
      - --save
      - ""
      - --maxmemory
      - 256mb
      - --maxmemory-policy
      - allkeys-lru

  nginx:
    image: nginxinc/nginx-unprivileged:stable-alpine
    restart: unless-stopped
    command: [nginx, -p, /tmp, -e, stderr, -c, /etc/nginx/nginx.conf, -g, "daemon off;"]
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    # There is no TLS here, so only this machine can reach it.
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      server1: { condition: service_healthy }
      server2: { condition: service_healthy }

volumes:
  postgres:
  server1:
  server2:
