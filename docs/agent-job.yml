# A GitHub Actions job that runs an agent under a cap, and writes its receipt to the job's summary.
name: agent

on:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  fix-tests:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - name: Install Bursar and the agent
        env:
          # The URL of a wheel that you have built. A git+https URL works too, and compiles at each run.
          BURSAR_PACKAGE: ${{ vars.BURSAR_PACKAGE }}
        run: |
          pipx install "$BURSAR_PACKAGE"
          npm install --global @anthropic-ai/claude-code
      - name: Run the agent
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        run: |
          bursar run --budget 2 --tag "$GITHUB_WORKFLOW" --json "$RUNNER_TEMP/receipt.json" -- \
            claude -p 'Fix the failing tests.' --permission-mode acceptEdits
      - name: Write the receipt to the summary
        if: always()
        run: |
          jq -r '
            def usd: if . == null then "unknown" else "$\(. * 10000 | round / 10000)" end;
            "| Calls | Cost | Cap | Estimated saving | Outcome |",
            "|---|---|---|---|---|",
            "| \(.total.requests) | \(.total.cost_usd | usd) | \(.budget_usd | if . then usd else "none" end) | \(.total.net_saved_usd | usd) | \(
              if .stopped_by_budget then "stopped by the cap" else "exit status \(.exit_status)" end) |",
            (.error // empty, .bypasses[] | "", @html)
          ' "$RUNNER_TEMP/receipt.json" >> "$GITHUB_STEP_SUMMARY"
