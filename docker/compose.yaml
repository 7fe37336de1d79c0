# From the project's root: docker compose -f docker/compose.yaml up --build
name: orrery
services:
  orrery:
    image: orrery
    build:
      context: ..
      dockerfile: docker/Dockerfile
    ports:
      # The server does not authenticate its callers, so only this machine may reach it.
      - "127.0.0.1:50051:50051"
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
