name: proofpatch
description: Label an issue and get a pull request that carries its own evidence.
branding: { icon: check-circle, color: green }

inputs:
  anthropic-api-key:
    description: The key for Anthropic's models. Verifying needs no key.
  openai-api-key:
    description: The key for OpenAI's models, or for the endpoint in model-url.
  model:
    description: The model's name. By default, the recommended one of the provider whose key is given.
  model-url:
    description: An OpenAI-compatible endpoint to use in place of a provider.
  github-token:
    description: The token that proofpatch acts with. With an App's token, its pull requests start your CI at once.
    default: ${{ github.token }}
  allow-unproven:
    description: On pull_request, let the verdict unproven pass.
    default: "false"

outputs:
  command:
    description: What the event asked for. Empty if it asked for nothing.
    value: ${{ steps.run.outputs.command }}
  run-id:
    description: The run that this job started or continued.
    value: ${{ steps.run.outputs.run-id }}
  state:
    description: verified, unproven, failed, blocked, answered, stopped or awaiting_confirmation.
    value: ${{ steps.run.outputs.state }}
  verdict:
    description: verified, unproven, failed or blocked. Empty for an answer, and while the run waits.
    value: ${{ steps.run.outputs.verdict }}
  commit:
    description: The commit that was pushed.
    value: ${{ steps.run.outputs.commit }}
  pull-request:
    description: The address of the pull request that was opened or updated.
    value: ${{ steps.run.outputs.pull-request }}

runs:
  using: composite
  steps:
    # Not in the workspace, where a checkout could bring modules or installer settings of its own.
    - name: Install proofpatch
      shell: bash
      working-directory: ${{ github.action_path }}
      run: |
        python3 -I -m venv "$RUNNER_TEMP/proofpatch-venv"
        source "$RUNNER_TEMP/proofpatch-venv/bin/activate"
        pip install --quiet --disable-pip-version-check "$(grep -o '^uv==[0-9.]*' requirements.lock)"
        uv pip install --quiet --constraints requirements.lock .
    - name: Run proofpatch
      id: run
      shell: bash
      run: exec "$RUNNER_TEMP/proofpatch-venv/bin/proofpatch" action
      env:
        ANTHROPIC_API_KEY: ${{ inputs.anthropic-api-key || env.ANTHROPIC_API_KEY }}
        OPENAI_API_KEY: ${{ inputs.openai-api-key || env.OPENAI_API_KEY }}
        PROOFPATCH_MODEL: ${{ inputs.model || env.PROOFPATCH_MODEL }}
        PROOFPATCH_MODEL_URL: ${{ inputs.model-url || env.PROOFPATCH_MODEL_URL }}
        PROOFPATCH_GITHUB_TOKEN: ${{ inputs.github-token }}
        PROOFPATCH_ALLOW_UNPROVEN: ${{ inputs.allow-unproven }}
        PROOFPATCH_HOME: ${{ env.PROOFPATCH_HOME || format('{0}/proofpatch', runner.temp) }}
