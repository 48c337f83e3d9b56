permissions:
  contents: read
  pull-requests: write
env:
  SPENDWEB_URL: {{ url }}
  SPENDWEB_TOKEN: ${{ secrets.SPENDWEB_TOKEN }}
steps:
  - uses: actions/checkout@v4
  - name: Install spendweb-push
    run: {{ install }}
  - name: Run the agent within its budget
    run: ~/.local/bin/spendweb-push run --tag "job=$GITHUB_JOB" -- claude -p "Review this change"
  - name: Comment with what the branch has cost
    if: always() && github.event.pull_request
    continue-on-error: true
    env:
      GH_TOKEN: ${{ github.token }}
      NUMBER: ${{ github.event.pull_request.number }}
    run: |
      ~/.local/bin/spendweb-push report --branch --markdown > "$RUNNER_TEMP/cost.md"
      gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/cost.md" --edit-last --create-if-none
