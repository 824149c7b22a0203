# An example of .github/proofpatch.yml. The file and every key in it are optional.
image: python:3.13
setup:
  - pip install -e ".[test]"
test: python -m pytest

instructions: Add a line to CHANGELOG.md for anything that users would notice.

paths:
  protect: [vendor/]
  approve: [migrations/]

limits:
  cost: 3
  minutes: 30
