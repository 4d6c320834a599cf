# UNTESTED: the project's tests have no container engine.
#
# From the root of the checkout:
#   docker build -f launchers/kubernetes/Dockerfile -t rowferry .

FROM rust:1.95-bookworm AS build
COPY . /source
RUN cargo install --locked --path /source/host --root /usr/local --target-dir /build

FROM debian:bookworm-slim
# Only Kerberos needs it.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgssapi-krb5-2 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-create-home rowferry
COPY --from=build /usr/local/bin/rowferry /usr/local/bin/
COPY LICENSE host/bundled/LICENSES.txt /usr/share/doc/rowferry/
USER 10001
ENV XDG_CACHE_HOME=/tmp/cache XDG_STATE_HOME=/tmp/state
ENTRYPOINT ["rowferry"]
