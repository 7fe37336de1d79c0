# From the project's root: docker compose -f docker/fleet.yaml up --build --scale worker=4
name: orrery-fleet
x-node: &node
  image: orrery-worker
  volumes:
    - shared:/shared
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
services:
  scheduler:
    <<: *node
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: worker
    command: [dask, scheduler, --no-dashboard]
    ports:
      # Whoever reaches a Dask scheduler can run any code on the workers.
      - "127.0.0.1:8786:8786"
  worker:
    <<: *node
    pull_policy: never
    command: [dask, worker, "tcp://scheduler:8786", --nthreads, "1"]
    depends_on: [scheduler]
volumes:
  shared:
