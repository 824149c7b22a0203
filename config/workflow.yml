name: proofpatch
on: # zizmor: ignore[dangerous-triggers] nothing is checked out, and the repository's code runs only in a sandbox
  issues: { types: [labeled] }
  issue_comment: { types: [created] }
  pull_request: { types: [labeled, synchronize] }
  pull_request_review: { types: [submitted] }
  pull_request_review_comment: { types: [created] }
  workflow_run: { workflows: [CI], types: [completed], branches: ["proofpatch/**"] }
permissions: {}
jobs:
  agent:
    # Only spares idle jobs. The Action itself decides what is a command, and who may give one.
    if: >-
      startsWith(github.event.label.name, 'agent:') || github.event.workflow_run.conclusion == 'failure' ||
      contains(github.event.comment.body, '/agent') && !startsWith(github.event.comment.body, '<!-- proofpatch ') ||
      contains(github.event.review.body, '/agent') ||
      (github.event.action == 'synchronize' || github.event.review.state == 'changes_requested') &&
      (startsWith(github.event.pull_request.head.ref, 'proofpatch/') || contains(github.event.pull_request.labels.*.name, 'agent:verify'))
    runs-on: ubuntu-latest
    timeout-minutes: 180
    concurrency: proofpatch-${{ github.event.issue.number || github.event.pull_request.number || github.event.workflow_run.pull_requests[0].number }}
    permissions: { contents: write, issues: write, pull-requests: write, checks: write, actions: read }
    steps:
      - uses: OWNER/proofpatch@0000000000000000000000000000000000000000
        with:
          anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }} # zizmor: ignore[secrets-outside-env]
          openai-api-key: ${{ secrets.OPENAI_API_KEY }} # zizmor: ignore[secrets-outside-env]
