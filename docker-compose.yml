name: loanscore

x-image: &image
  build: .
  read_only: true
  # Root only long enough to read the secrets and become the owner of ./models: see deploy/loanscore.sh.
  user: "0"
  cap_drop: [ALL]
  cap_add: [SETUID, SETGID, SETPCAP, DAC_OVERRIDE]
  security_opt: ["no-new-privileges:true"]

services:
  secrets:
    <<: *image
    entrypoint: [make-secrets]
    network_mode: none
    healthcheck: { disable: true }
    volumes: ["secrets:/secrets"]

  postgres:
    image: postgres:15-bookworm
    restart: unless-stopped
    depends_on:
      secrets: { condition: service_completed_successfully }
    environment:
      POSTGRES_USER: loanscore
      POSTGRES_PASSWORD_FILE: /secrets/database-password
    volumes: ["secrets:/secrets:ro", "database:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=loanscore]
      interval: 2s
      retries: 60

  loanscore:
    <<: *image
    restart: unless-stopped
    stop_grace_period: 130s
    depends_on:
      postgres: { condition: service_healthy }
    environment:
      LOANSCORE_DATABASE_URL: postgresql://loanscore@postgres/loanscore
      LOANSCORE_WORKERS: ${LOANSCORE_WORKERS:-2}
      LOANSCORE_HORIZON_DAYS: ${LOANSCORE_HORIZON_DAYS:-}
    ports: ["${LOANSCORE_PUBLISH:-127.0.0.1:8000}:8000"]
    volumes: ["./models:/models", "secrets:/secrets:ro", "state:/var/lib/loanscore"]

  demo:
    <<: *image
    profiles: [demo]
    command: [demo, --models, /var/lib/loanscore/demo]
    depends_on:
      secrets: { condition: service_completed_successfully }
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["secrets:/secrets:ro", "demo:/var/lib/loanscore"]

  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    restart: unless-stopped
    depends_on: [loanscore]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./deploy/alerts.yml:/etc/prometheus/alerts.yml:ro
      - secrets:/secrets:ro
      - series:/prometheus

volumes:
  secrets:
  database:
  state:
  demo:
  series:
