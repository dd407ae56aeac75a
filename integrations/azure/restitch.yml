# Two jobs: the first runs the pull request's code and has no token, the second the reverse.
parameters:
  # Steps that put restitch on PATH. They run in both jobs, so they must not use the checkout.
  - name: install
    type: stepList
    default: []
  # Steps that set up the JDK or the .NET SDK, as for your own build.
  - name: prepare
    type: stepList
    default: []
  - name: args
    type: string
    default: ""
  - name: postArgs
    type: string
    default: ""
  - name: failOnFindings
    type: boolean
    default: "false"

jobs:
  - job: restitch_analyse
    condition: eq(variables['Build.Reason'], 'PullRequest')
    steps:
      - checkout: self
        fetchDepth: "0"
        persistCredentials: "false"
      - ${{ parameters.install }}
      - ${{ parameters.prepare }}
      - bash: restitch review --save "$AGENT_TEMPDIRECTORY/review.json" ${{ parameters.args }} || [ $? = 1 ]
        displayName: Analyse and repair
      - publish: $(Agent.TempDirectory)/review.json
        artifact: restitch-review-$(System.JobAttempt)
      # An artifact cannot be published twice, so a job that is run again takes a new name.
      - bash: echo "##vso[task.setvariable variable=attempt;isOutput=true]$SYSTEM_JOBATTEMPT"
        name: saved

  - job: restitch_post
    dependsOn: restitch_analyse
    variables:
      attempt: $[ dependencies.restitch_analyse.outputs['saved.attempt'] ]
    steps:
      - checkout: none
      - ${{ parameters.install }}
      - task: DownloadPipelineArtifact@2
        inputs:
          artifactName: restitch-review-$(attempt)
          targetPath: $(Agent.TempDirectory)/restitch-review
      - bash: |
          restitch review --post "$AGENT_TEMPDIRECTORY/restitch-review/review.json" ${{ parameters.postArgs }} ||
            [ "$? $FAIL_ON_FINDINGS" = "1 false" ]
        displayName: Post the review
        env:
          FAIL_ON_FINDINGS: ${{ lower(parameters.failOnFindings) }}
          SYSTEM_ACCESSTOKEN: $(System.AccessToken)
          GITHUB_TOKEN: $(GITHUB_TOKEN)
