# A database, a migration, and a web app whose image is in no registry.
#
#   cd examples/shop && sudo caravan up      # on this machine, at http://localhost:8080
#   caravan job run examples/shop            # on a cluster
#
# Both build the image with Docker, Podman or Buildah.
name: shop

services:
  db:
    image: postgres:17-alpine
    restart: always
    environment:
      POSTGRES_PASSWORD: ${DB_PASSWORD:-example}
    volumes:
      - rows:/var/lib/postgresql/data
    healthcheck:
      test: pg_isready -h 127.0.0.1 -U postgres
      interval: 2s
      start_period: 1m

  migrate:
    build: .
    command: [psql, -c, "create table if not exists visits (at timestamptz default now())"]
    environment: &database
      PGHOST: db
      PGUSER: postgres
      PGPASSWORD: ${DB_PASSWORD:-example}
    depends_on:
      db: { condition: service_healthy }

  web:
    build: .
    restart: always
    init: true
    environment: *database
    ports:
      - "8080:80"
    depends_on:
      migrate: { condition: service_completed_successfully }

volumes:
  rows:
