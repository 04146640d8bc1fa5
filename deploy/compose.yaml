# A gateway, a worker and PostgreSQL. docs/deploy.md has the steps.
x-countersign: &countersign
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  environment:
    COUNTERSIGN_DATABASE_URL: postgresql://countersign@database/countersign
    PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}
  # One home folder, so both have the same settings, crews and signing key.
  volumes:
    - home:/data
  read_only: true
  tmpfs:
    - /tmp
  cap_drop:
    - ALL
  # Without it Podman forbids a call that Chromium's own sandbox makes, and Chromium crashes.
  cap_add:
    - SYS_CHROOT
  security_opt:
    - no-new-privileges:true
  stop_grace_period: 30s

services:
  gateway:
    <<: *countersign
    ports:
      - 127.0.0.1:8470:8470
    depends_on:
      database:
        condition: service_healthy

  worker:
    <<: *countersign
    command: worker
    # It serves no pages.
    healthcheck:
      disable: true
    # The gateway makes the signing key, and a worker does not start without it.
    depends_on:
      gateway:
        condition: service_healthy

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: countersign
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD in deploy/.env}
    volumes:
      - database:/var/lib/postgresql/data
    # With none given, Podman 4.3 kills the server at once.
    stop_grace_period: 30s
    healthcheck:
      # Over TCP, because the server that sets up a new volume answers on its socket only.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, countersign]
      interval: 5s
      retries: 24

volumes:
  home:
  database:
