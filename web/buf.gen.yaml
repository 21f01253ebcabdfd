version: v2
clean: true
inputs:
  - proto_file: ../proto/agentflows.proto
plugins:
  - local: protoc-gen-es
    out: gen
    opt: target=ts
