FROM golang:1.26.8-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
# Without it, the version comes from the tag or the commit.
ARG VERSION
RUN deploy/rootfs.sh /rootfs && mkdir /empty

FROM scratch
COPY --from=build /rootfs /
COPY --from=build --chown=65532:65532 /empty /data
COPY --from=build --chown=65532:65532 /empty /var/log/chainwatch
USER 65532:65532
ENV PATH=/usr/local/bin CHAINWATCH_DATA=/data
EXPOSE 8470
ENTRYPOINT ["chainwatch"]
