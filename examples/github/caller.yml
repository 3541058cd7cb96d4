# Answers issue comments that begin with "/seats ". Set the repository's variables SEATS_GIT_URL
# and SEATS_REV, and its secret ANTHROPIC_API_KEY.
name: Ask the agent

on:
  issue_comment:
    types: [created]

permissions: {}

jobs:
  ask:
    if: startsWith(github.event.comment.body, '/seats ') && !github.event.issue.pull_request
    permissions:
      contents: read
      issues: write
    uses: ./.github/workflows/seats.yml
    with:
      seats-git-url: ${{ vars.SEATS_GIT_URL }}
      seats-rev: ${{ vars.SEATS_REV }}
      agent: claude
      agent-version: 2.1.358
    secrets:
      anthropic-api-key: ${{ secrets.ANTHROPIC_API_KEY }}
      notice-token: ${{ secrets.SEATS_NOTICE_TOKEN }}
