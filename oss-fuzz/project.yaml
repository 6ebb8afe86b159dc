# Whoever submits this to OSS-Fuzz adds homepage, main_repo and primary_contact.
language: c
base_os_version: ubuntu-24-04
fuzzing_engines:
  - libfuzzer
sanitizers:
  - address
  - undefined
architectures:
  - x86_64
