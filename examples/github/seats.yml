# Answers an issue comment with one supervised turn. Copy this file and caller.yml into
# .github/workflows/.
name: seats

on:
  workflow_call:
    inputs:
      seats-git-url:
        description: The git repository that seats is built from
        type: string
        required: true
      seats-rev:
        description: The commit to build
        type: string
        required: true
      agent:
        description: codex or claude
        type: string
        required: true
      agent-version:
        description: The CLI's version; `seats doctor` shows the tested one
        type: string
        required: true
    secrets:
      anthropic-api-key:
        description: For claude, exactly one of this and claude-oauth-token
      claude-oauth-token:
        description: For claude, exactly one of this and anthropic-api-key
      codex-api-key:
        description: For codex
      notice-token:
        description: Posts the notice of a failure; the job's own token is the fallback

permissions: {}

jobs:
  turn:
    # Here and not in the caller, so that no caller can leave it out.
    if: contains(fromJSON('["OWNER", "MEMBER", "COLLABORATOR"]'), github.event.comment.author_association)
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: read
      issues: write
    env:
      AGENT: ${{ inputs.agent }}
      GH_REPO: ${{ github.repository }}
      ISSUE: ${{ github.event.issue.number }}
      RUN_URL: ${{ github.server_url }}/${{ github.repository }}/actions/runs/${{ github.run_id }}
    steps:
      # Before the checkout, whose cargo and npm configuration would otherwise apply.
      - name: Install seats and the agent
        timeout-minutes: 15
        env:
          SEATS_GIT_URL: ${{ inputs.seats-git-url }}
          SEATS_REV: ${{ inputs.seats-rev }}
          AGENT_VERSION: ${{ inputs.agent-version }}
        run: |
          case $AGENT in
            codex) package=@openai/codex ;;
            claude) package=@anthropic-ai/claude-code ;;
            *) echo "::error::agent must be codex or claude"; exit 1 ;;
          esac
          npm install --global "$package@$AGENT_VERSION"
          cargo install --locked --git "$SEATS_GIT_URL" --rev "$SEATS_REV" seats-cli

      - uses: actions/checkout@v4
        with:
          persist-credentials: false

      - name: Run the turn
        env:
          PROMPT: ${{ github.event.comment.body }}
          JOB_TOKEN: ${{ github.token }}
          NOTICE_TOKEN: ${{ secrets.notice-token }}
          ANTHROPIC_API_KEY: ${{ inputs.agent == 'claude' && secrets.anthropic-api-key || '' }}
          CLAUDE_CODE_OAUTH_TOKEN: ${{ inputs.agent == 'claude' && secrets.claude-oauth-token || '' }}
          CODEX_API_KEY: ${{ inputs.agent == 'codex' && secrets.codex-api-key || '' }}
          ACKNOWLEDGE: gh issue comment "$ISSUE" --body "Started ($RUN_URL)"
          NOTIFY: gh issue comment "$ISSUE" --body "$SEATS_NOTICE ($RUN_URL)" && touch "$RUNNER_TEMP/noticed"
        run: |
          # The channels need the tokens, so it is the agent that starts without them.
          cat >"$RUNNER_TEMP/agent" <<'EOF'
          #!/bin/sh
          unset JOB_TOKEN NOTICE_TOKEN PROMPT
          exec "$AGENT" "$@"
          EOF
          chmod +x "$RUNNER_TEMP/agent"

          case $AGENT in
            codex) options=(--exec --credential CODEX_API_KEY) ;;
            claude) options=(--credential ANTHROPIC_API_KEY --credential CLAUDE_CODE_OAUTH_TOKEN) ;;
          esac
          if [[ -n $NOTICE_TOKEN ]]; then
            options+=(--on-failure "GH_TOKEN=\$NOTICE_TOKEN $NOTIFY")
          fi
          options+=(--on-failure "GH_TOKEN=\$JOB_TOKEN $NOTIFY")

          seats run "$AGENT" - --literal-prompt --bin "$RUNNER_TEMP/agent" --timeout 30m \
            --trigger "$GITHUB_EVENT_NAME" --preflight "${options[@]}" \
            --acknowledge "GH_TOKEN=\$JOB_TOKEN $ACKNOWLEDGE" \
            --record "$RUNNER_TEMP/record.jsonl" --job-summary \
            <<<"${PROMPT#/seats }" >"$RUNNER_TEMP/reply.md"

          if grep -q '[^[:space:]]' "$RUNNER_TEMP/reply.md"; then
            GH_TOKEN=$JOB_TOKEN gh issue comment "$ISSUE" --body-file "$RUNNER_TEMP/reply.md"
          fi

      - name: Keep the record
        if: always()
        continue-on-error: true
        uses: actions/upload-artifact@v4
        with:
          name: seats-record-${{ inputs.agent }}-${{ github.run_attempt }}
          path: ${{ runner.temp }}/record.jsonl
          if-no-files-found: ignore

      # For what seats cannot announce: a failed set-up, or a reply that could not be posted.
      - name: Send a notice if none went out
        if: failure() || cancelled()
        env:
          JOB_TOKEN: ${{ github.token }}
          NOTICE_TOKEN: ${{ secrets.notice-token }}
        run: |
          [[ ! -e $RUNNER_TEMP/noticed ]] || exit 0
          notice="The job did not finish ($RUN_URL)"
          if [[ -n $NOTICE_TOKEN ]]; then
            GH_TOKEN=$NOTICE_TOKEN gh issue comment "$ISSUE" --body "$notice" && exit 0
            notice+=". The notice token failed too"
          fi
          GH_TOKEN=$JOB_TOKEN gh issue comment "$ISSUE" --body "$notice"
