# For nfpm. deploy/release.sh sets the variables.
name: chainwatch
description: |-
  Finds attacks in what AI agents do with their tools
  The server and its commands. The package starts no service.
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
section: admin
license: Apache-2.0
maintainer: chainwatch
contents:
  - {src: "${STAGE}/chainwatch", dst: /usr/bin/chainwatch, expand: true, file_info: {mode: 0755}}
  - {dst: /usr/share/doc/chainwatch, type: dir, file_info: {mode: 0755}}
  - {src: LICENSE, dst: /usr/share/doc/chainwatch/copyright, file_info: {mode: 0644}}
  - {src: docs/*, dst: /usr/share/doc/chainwatch/, file_info: {mode: 0644}}
recommends: [ca-certificates]
# The program links the C library, because it can load the embedded ClickHouse.
overrides:
  deb: {depends: [libc6]}
  rpm: {depends: [glibc]}
