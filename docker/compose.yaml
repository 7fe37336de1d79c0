# From the project's root: docker compose -f docker/compose.yaml up --build
name: orrery
services:
  orrery:
    image: orrery
    build:
      context: ..
      dockerfile: docker/Dockerfile
    ports:
      # Set up TLS before other machines may reach them, or tokens cross the network in the clear.
      - "127.0.0.1:50051:50051"
      - "127.0.0.1:8080:8080"
    volumes:
      - data:/data
    environment:
      ORRERY_STOP_TIMEOUT: 50s
    stop_grace_period: 1m
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
volumes:
  data:
