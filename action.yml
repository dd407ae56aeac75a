name: restitch
description: Repairs the Java and C# bugs that a pull request introduces, and suggests the patches on it
inputs:
  mode:
    description: >-
      `save` analyses, builds and tests the pull request, and needs no token.
      `post`, in a later job, posts what was saved, and runs no project code.
    required: true
  args:
    description: More arguments for `restitch review`, quoted as in a shell
    default: ""
  artifact:
    description: The artifact that carries the review from one job to the other
    default: restitch-review
  token:
    description: The token that `post` writes with
    default: ${{ github.token }}
  fail-on-findings:
    description: Whether `post` fails if the pull request introduces a finding
    default: "false"
runs:
  using: composite
  steps:
    # The artifact actions do not run on Enterprise Server, and naming their old versions fails a
    # job elsewhere. There the cache carries the review.
    - id: carrier
      shell: bash
      run: echo "name=$CARRIER" >>"$GITHUB_OUTPUT"
      env:
        CARRIER: ${{ (github.server_url == 'https://github.com' || endsWith(github.server_url, '.ghe.com')) && 'artifact' || 'cache' }}
    - name: Install restitch
      shell: bash
      run: '"$GITHUB_ACTION_PATH/integrations/github/install.sh"'
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
    - if: inputs.mode == 'post' && steps.carrier.outputs.name == 'artifact'
      uses: actions/download-artifact@v5
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/restitch-review
    - if: inputs.mode == 'post' && steps.carrier.outputs.name == 'cache'
      uses: actions/cache/restore@v4
      with:
        path: .restitch-review
        key: ${{ inputs.artifact }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ${{ inputs.artifact }}-${{ github.run_id }}-
        fail-on-cache-miss: true
    - name: Review
      shell: bash
      run: '"$GITHUB_ACTION_PATH/integrations/github/review.sh"'
      env:
        RESTITCH_MODE: ${{ inputs.mode }}
        RESTITCH_CARRIER: ${{ steps.carrier.outputs.name }}
        RESTITCH_ARGS: ${{ inputs.args }}
        RESTITCH_FAIL_ON_FINDINGS: ${{ inputs.fail-on-findings }}
        GITHUB_TOKEN: ${{ inputs.mode == 'post' && inputs.token || '' }}
    - if: inputs.mode == 'save' && steps.carrier.outputs.name == 'cache'
      uses: actions/cache/save@v4
      with:
        path: .restitch-review
        key: ${{ inputs.artifact }}-${{ github.run_id }}-${{ github.run_attempt }}
    - if: inputs.mode == 'save' && steps.carrier.outputs.name == 'artifact'
      uses: actions/upload-artifact@v4
      with:
        name: ${{ inputs.artifact }}
        path: ${{ runner.temp }}/restitch-review/review.json
        if-no-files-found: error
        overwrite: true
        retention-days: 1
