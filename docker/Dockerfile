# From the project's root: docker build -t orrery -f docker/Dockerfile .

FROM debian:bookworm-slim AS build
WORKDIR /source
COPY dev ./
RUN ./dev setup build && apt-get install -y -qq --no-install-recommends dpkg-dev file
COPY . .
RUN ./dev build && cpack --config build/CPackConfig.cmake -B /package && mv /package/orrery_*.deb /orrery.deb

FROM debian:bookworm-slim AS server
COPY --from=build /orrery.deb /tmp/
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends /tmp/orrery.deb \
    && rm -rf /tmp/orrery.deb /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home orrery \
    && install -d -o 10001 -m 700 /data
USER 10001
WORKDIR /home/orrery
VOLUME /data
EXPOSE 50051 8080

# Inside the container it listens on every address. Who can reach it depends on how the port is published.
# The CLI reads the same token file, so the health check and `docker exec` need no token.
ENV ORRERY_LISTEN=0.0.0.0:50051 ORRERY_HTTP=0.0.0.0:8080 \
    ORRERY_DATA_DIR=/data ORRERY_TOKEN_FILE=/data/tokens ORRERY_CREATE_TOKEN=1
HEALTHCHECK --interval=30s --timeout=10s --start-period=60s CMD ["orrery", "info"]
CMD ["orrery-server"]

# For a Dask cluster: docker build --target worker. It serves as the scheduler and as the caller too.
FROM server AS worker
USER root
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends python3-distributed python3-grpcio python3-numpy python3-pandas python3-protobuf \
    && rm -rf /var/lib/apt/lists/* \
    && install -d -o 10001 /shared
COPY client/python/orrery /usr/lib/python3/dist-packages/orrery
USER 10001
HEALTHCHECK NONE
CMD ["dask", "worker", "tcp://scheduler:8786"]

# The last stage is what a build makes unless it is told.
FROM server
