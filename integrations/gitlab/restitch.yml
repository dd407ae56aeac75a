# Two jobs: the first runs the merge request's code and has no token, the second the reverse.
# Set RESTITCH_IMAGE to an image with restitch, git, and your JDK or .NET SDK.
.restitch:
  image: $RESTITCH_IMAGE
  # Every pipeline has this stage, whatever its `stages`; `needs` lets the jobs start at once.
  stage: .post
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"

restitch-analyse:
  extends: .restitch
  needs: []
  variables:
    GIT_DEPTH: "0"
  script:
    - restitch review --save restitch-review.json $RESTITCH_ARGS || [ $? = 1 ]
  artifacts:
    paths: [restitch-review.json]
    expire_in: 1 day

restitch-post:
  extends: .restitch
  needs: [restitch-analyse]
  # No checkout, and none of the project's default scripts or caches.
  inherit:
    default: [tags]
  variables:
    GIT_STRATEGY: none
  # Scope GITLAB_TOKEN to this environment, so that no other job gets it.
  environment:
    name: restitch
    action: access
  resource_group: restitch-$CI_MERGE_REQUEST_IID
  script:
    - restitch review --post restitch-review.json $RESTITCH_POST_ARGS
  allow_failure:
    exit_codes: [1]
