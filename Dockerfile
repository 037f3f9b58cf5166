# The runtime image must hold CA roots, libgcc, and a glibc no older than the build image's.
# Both defaults exist for amd64 and arm64, and nothing below depends on the architecture.
ARG BUILD_IMAGE=docker.io/library/rust:1.95-bookworm
ARG RUNTIME_IMAGE=gcr.io/distroless/cc-debian12:latest

FROM ${BUILD_IMAGE} AS build
# A profile of Cargo.toml: `release`, or `quick` to skip link-time optimisation.
ARG PROFILE=release
WORKDIR /build

# Dependencies get a layer of their own, so a change to the source does not recompile them.
COPY Cargo.toml Cargo.lock ./
RUN mkdir src && touch src/lib.rs && echo 'fn main() {}' >src/main.rs \
    && cargo build --locked --profile "$PROFILE" \
    && rm -r src

COPY src src
COPY templates templates
# Cargo goes by modification times, and the copied files may be older than the placeholders were.
RUN touch src/lib.rs src/main.rs \
    && cargo build --locked --profile "$PROFILE" --bin kubewhy \
    && mkdir -p /out/data && cp "target/$PROFILE/kubewhy" /out/

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title=kubewhy org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /out/kubewhy /usr/local/bin/kubewhy
COPY --from=build --chown=65534:65534 /out/data /var/lib/kubewhy
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65534:65534
EXPOSE 9464
ENTRYPOINT ["/usr/local/bin/kubewhy"]
CMD ["run", "--listen=0.0.0.0:9464", "--state-dir=/var/lib/kubewhy/state"]
