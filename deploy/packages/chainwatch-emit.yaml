# For nfpm. deploy/release.sh sets the variables.
name: chainwatch-emit
description: |-
  Reports what the AI agents on this machine do to chainwatch
  The package wires no agent. To do that, run chainwatch-emit install --managed as root.
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
release: "1"
section: admin
license: Apache-2.0
maintainer: chainwatch
contents:
  - {src: "${STAGE}/chainwatch-emit", dst: /usr/bin/chainwatch-emit, expand: true, file_info: {mode: 0755}}
  - {dst: /usr/share/doc/chainwatch-emit, type: dir, file_info: {mode: 0755}}
  - {src: LICENSE, dst: /usr/share/doc/chainwatch-emit/copyright, file_info: {mode: 0644}}
  - {src: docs/*, dst: /usr/share/doc/chainwatch-emit/, file_info: {mode: 0644}}
recommends: [ca-certificates]
scripts:
  preremove: deploy/packages/preremove.sh
