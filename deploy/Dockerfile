# Build from the repository's root: docker build -f deploy/Dockerfile --build-arg VERSION=v0.1.0 .
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
ARG TARGETOS
ARG TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    for program in plimsoll plimsoll-aws plimsoll-hetzner; do \
        GOOS=$TARGETOS GOARCH=$TARGETARCH deploy/release/build.sh "$VERSION" /out/$program $program || exit; \
    done

# The base holds CA certificates for providers, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
LABEL org.opencontainers.image.source=https://github.com/plimsoll-autoscaler/plimsoll \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /out/ /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["/usr/local/bin/plimsoll"]
