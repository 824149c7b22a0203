name: proofpatch verify
on: pull_request
permissions: { contents: read, pull-requests: read }
jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: OWNER/proofpatch@0000000000000000000000000000000000000000
        with:
          allow-unproven: true # fail only on what the change breaks
