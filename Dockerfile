FROM rust:1.95-bookworm AS build
WORKDIR /build
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/build/target \
    cargo build --release --locked --bin triplewire \
    && cp target/release/triplewire /usr/local/bin/

FROM debian:bookworm-slim
# The certificates are for an outside token issuer, and for LOAD and SERVICE over HTTPS.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/* \
    && groupadd --gid 10001 triplewire \
    && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home --shell /usr/sbin/nologin triplewire \
    && install --directory --owner 10001 --group 10001 --mode 700 /data
COPY --from=build /usr/local/bin/triplewire /usr/local/bin/

# Variables and not flags, so that the health check and `docker exec ... triplewire client` find the same broker.
ENV TRIPLEWIRE_DATA=/data \
    TRIPLEWIRE_SECURE=true \
    TRIPLEWIRE_LISTEN=0.0.0.0:8443,0.0.0.0:9443

USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8443 9443
HEALTHCHECK --interval=15s --timeout=10s --start-period=5m CMD ["triplewire", "health"]
ENTRYPOINT ["triplewire"]
CMD ["serve"]
